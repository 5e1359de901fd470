"""Reports: one list of sections, shown as text, as a page or in a notebook.

A tool says what its report holds, and nothing about the layout. A `Section` is a title and then
sentences, tables and charts, in any order:

    table = Table(["Worker", "Accuracy"], [["ann", "90%"], ["bob", "70%"]])
    chart = charts.histogram(accuracy, "accuracy", "workers")
    report = Report("Two workers.", [Section("Workers", ["The best come first.", table, chart])])

`report.text()` is then the tool's `__repr__`, `report.page(title)` its `to_html`, and
`report.notebook(title)` its `_repr_html_`. The text leaves out the charts. All three escape every
string, and the page wraps long ones, so a caller's names go in whole.
"""
