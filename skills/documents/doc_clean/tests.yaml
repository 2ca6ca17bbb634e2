- name: repairs English
  arguments: {text: "An inter-\nnational   ofﬁce, cafÃ©.\n\nPage 2 of 9\n\n42\n\nA well-\nknown international firm."}
  data: {text: "An international office, café.\n\n42\n\nA well-known international firm."}
- name: repairs Chinese and keeps its punctuation
  arguments: {text: "合 同 金 额为１２０元，已付。\r\n\r\n第 3 页 共 5 页\r\n"}
  data: {text: 合同金额为120元，已付。}
