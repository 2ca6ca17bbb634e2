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
- name: reads German numbers, and says what it assumed
  files: {stock.csv: "Ort;Menge\nKöln;1.500\nBonn;800\n"}
  arguments: {path: stock.csv, sql: SELECT sum(Menge) AS Menge FROM data}
  data:
    columns: [Menge]
    rows: [[2300]]
    truncated: false
    notes: ['In Menge, ''1.500'' was read as 1500. If it means 1.5, pass `decimal_mark` ".".']
- name: keeps codes as typed
  files: {parts.csv: "phone,part,version\n+4930123456,12E3,1.10\n"}
  arguments: {path: parts.csv}
  contains: {rows: [["+4930123456", "12E3", "1.10"]]}
