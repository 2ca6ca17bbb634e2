- name: finds a line in any letter case
  files: {notes/trip.md: "# Plans\nOffsite in Berlin\n", other.txt: nothing here}
  arguments: {query: berlin}
  data: {matches: [{path: notes/trip.md, line: 2, text: Offsite in Berlin}], truncated: false, skipped: []}
- name: names a bad pattern
  arguments: {query: "(", regex: true}
  error: invalid_arguments
  fields: [query]
