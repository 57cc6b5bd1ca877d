site_name: betaboost
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Overview: index.md
  - User guide: guide.md
  - Terms and tables: terms.md
  - Effects, intervals and tests: inference.md
  - Repeated scores: adas-cog.md
  - Plots: plots.md
  - Method: method.md
  - Coming from R: coming-from-r.md
  - Performance: performance.md
  - API: api.md
  - Architecture: architecture.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            heading_level: 3
            filters: ["!^_", "!^model_$"]
