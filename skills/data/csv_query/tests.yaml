- name: sums by group
  files:
    stock.csv: |
      shop,units
      北京,2
      Leeds,5
      北京,4
  arguments: {path: stock.csv, sql: "SELECT shop, sum(units) AS units FROM data GROUP BY 1 ORDER BY 2"}
  data: {columns: [shop, units], rows: [[Leeds, 5], [北京, 6]], truncated: false}
- name: changes nothing
  files: {stock.csv: "units\n1\n"}
  arguments: {path: stock.csv, sql: DELETE FROM data}
  error: invalid_arguments
  fields: [sql]
- name: stays in the workspace
  arguments: {path: ../stock.csv}
  error: permission_denied
