"""Results as people see them: in the terminal, the page, reports and files.

points, form   What there is to draw, and which charts suit it.
spec, drawing  A chart in Vega-Lite, and as SVG or PNG.
table, html    Formatted cells, and a whole result as HTML.
files          A result as a file of any format.
"""
