"""Self-contained HTML pages. Python shapes the data; the scripts in assets/ draw it, mostly with plotly.js.

Users' text reaches a page only as JSON or through autoescaped templates, and scripts set it only as text.
"""
