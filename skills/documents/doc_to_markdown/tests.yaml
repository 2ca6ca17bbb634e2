- name: names a file that is damaged
  files: {broken.pdf: "%PDF-1.7 and no more"}
  arguments: {doc_path: broken.pdf}
  error: invalid_arguments
- name: stays in the workspace
  arguments: {doc_path: ../skillrack.toml}
  error: permission_denied
