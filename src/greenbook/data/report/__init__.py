"""Reports: YAML files of panels, which run with no model.

file      Finding and reading them, and writing a result as a panel.
run       Running the panels, and saying which dates each covers.
writing   A run as an HTML page or a workbook.
"""
