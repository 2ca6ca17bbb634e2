- name: keeps the central English sentence
  arguments:
    max_sentences: 1
    text: Lunch was late. Dr. Lee says the solar panels cut energy costs. Panels need sun. Energy costs matter.
  data: {summary: [Dr. Lee says the solar panels cut energy costs.]}
- name: keeps the central Chinese sentence
  arguments: {max_sentences: 1, text: 午饭晚了。光伏电板降低了能源成本。光伏电板需要阳光。能源成本很重要。}
  data: {summary: [光伏电板降低了能源成本。]}
