#!/usr/bin/env python3
"""Times each feature at its usual size and at ten times that. Linux only.

    benches/wide.py target/release/ork [NAME...]
"""

import os
import random
import sys

import core
import dev
import knowledge
import mcp_client
import quotas
import runs
import services
from harness import Project, show

if __name__ == "__main__":
    random.seed(1)
    Project.ork = os.path.abspath(sys.argv[1])
    benches = {bench.__name__: bench for part in (core, runs, mcp_client, services, knowledge, quotas, dev) for bench in part.BENCHES}
    if not benches.keys() >= set(sys.argv[2:]):
        sys.exit(f"The benchmarks are {', '.join(benches)}")
    for name in sys.argv[2:] or benches:
        show(benches[name]())
