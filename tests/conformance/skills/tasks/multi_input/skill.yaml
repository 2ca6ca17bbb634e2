description: Ask two questions at once.
background: true
steps:
  - {skill: test_simple_text}
  - {id: first, skill: delete_file, after: test_simple_text}
  - {id: second, skill: delete_file, after: test_simple_text}
