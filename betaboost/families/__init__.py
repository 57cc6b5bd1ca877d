"""The beta and inflated beta families: likelihood, scores and predictive distributions."""
