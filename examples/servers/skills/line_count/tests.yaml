- name: counts the lines
  files: {two.txt: "one\ntwo\n"}
  arguments: {path: two.txt}
  contains: 2 two.txt
- name: a path cannot be an option
  arguments: {path: --help}
  error: invalid_arguments
