"""Results outside the terminal: in the page, in reports and in files.

points, form   What there is to draw, and which charts suit it. The terminal's chart uses them too.
spec, drawing  A chart in Vega-Lite, and as SVG or PNG.
table, html    Formatted cells, and a whole result as HTML.
files          A result as a file of any format.
"""
