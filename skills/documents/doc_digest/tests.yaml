- name: runs every step
  files: {note.md: "# Plan\n\nThe shop opens on 2026-05-01.\n"}
  arguments: {doc_path: note.md}
  contains: {markdown: "# Plan\n\n## Summary\n\n- The shop opens on 2026-05-01.\n"}
