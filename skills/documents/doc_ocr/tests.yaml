# A case that ran the engine would install it for everyone who runs `skillrack test`.
- name: refuses an empty picture before anything is installed
  arguments: {image: ""}
  error: invalid_arguments
