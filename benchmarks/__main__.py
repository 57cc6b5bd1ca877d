"""Every table of the manual's performance page.

python -m benchmarks --data FOLDER
"""

import subprocess
import sys

# Each runs in a process of its own, for some pin themselves to one core.
NAMES = (
    "skill accuracy speed interfaces scaling mixed multilevel outcomes calibration effects study"
)
for name in NAMES.split():
    print(f"\n## {name}\n", flush=True)
    arguments = sys.argv[1:] if name in ("skill", "multilevel", "outcomes") else []
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)
