#!/usr/bin/env python3
"""Stands for a user who agrees in the browser: it follows the page's redirects."""

import sys
import urllib.request

urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1]).read()
