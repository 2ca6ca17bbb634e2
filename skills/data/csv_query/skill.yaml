version: "1.1.0"
title: Query a CSV file
description: >-
  Run one SQL SELECT (SQLite dialect) over a CSV or TSV file in the workspace. The table is named `data` and its
  columns come from the header row. Leave out `sql` to see the columns and the first rows. Read the result's `notes`,
  which say what was assumed about the file.
use_when: The user wants totals, averages, counts, filters or rankings from a CSV file or an exported spreadsheet table.
avoid_when: Finding a word in documents; use text_search. It cannot change a file or read .xlsx.
examples: ["What were total units by region in sales.csv?", "统计表格里每个地区的销量"]
tags: [read_only]
timeout: 60
parameters:
  type: object
  properties:
    path: {type: string, minLength: 1, maxLength: 1000, description: "The file, relative to the workspace, such as sales.csv."}
    sql:
      type: string
      minLength: 1
      maxLength: 20000
      default: SELECT * FROM data LIMIT 10
      description: Such as SELECT region, sum(units) FROM data GROUP BY region. Put odd column names in [brackets].
    max_rows: {type: integer, minimum: 1, maximum: 10000, default: 200, description: The most rows to return.}
    delimiter:
      type: string
      enum: [",", ";", "\t", "|"]
      description: What separates the columns. By default, the one that fits the first lines.
    header_line:
      type: integer
      minimum: 0
      maximum: 1000
      default: 1
      description: The line of the header. Lines above it are skipped. 0 if there is no header.
    decimal_mark:
      type: string
      enum: [".", ","]
      description: Settles numbers such as 1.500 that can be read both ways. By default, it is inferred and noted.
    encoding:
      type: string
      minLength: 1
      maxLength: 40
      default: utf-8
      description: >-
        For a file with no byte order mark: a name that browsers know, such as gbk, big5, shift_jis or cp1252. Excel on
        Chinese Windows saves gb18030.
  required: [path]
returns:
  type: object
  properties:
    columns: {type: array, items: {type: string}}
    rows: {type: array, items: {type: array}}
    truncated: {type: boolean}
    notes: {type: array, items: {type: string}, description: "What was assumed, and what could make the answer mislead."}
  required: [columns, rows, truncated]
permissions:
  read: ["${workspace}"]
