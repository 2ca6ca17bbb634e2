- name: a new graph is empty
  skill: memory_read_graph
  data: {entities: [], relations: []}
