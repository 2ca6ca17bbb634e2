- name: finds a line in any letter case
  files: {notes/trip.md: "# Plans\nOffsite in Berlin\n", other.txt: nothing here}
  arguments: {query: berlin}
  data: {matches: [{path: notes/trip.md, line: 2, text: Offsite in Berlin}], truncated: false, skipped: []}
- name: names a bad pattern
  arguments: {query: "(", regex: true}
  error: invalid_arguments
  fields: [query]
- name: finds text that looks the same
  files: {menu.md: "The cafe\u0301\u00a0menu\n", menu.log: café menu}
  arguments: {query: café menu, glob: "*.{md,txt}"}
  data: {matches: [{path: menu.md, line: 1, text: "The cafe\u0301\u00a0menu"}], truncated: false, skipped: []}
- name: says what it left out
  files: {.drafts/trip.md: Berlin}
  arguments: {query: berlin}
  contains: {skipped: [".drafts: searched only if `path` or `glob` names it"]}
