- name: finds structure and facts
  arguments:
    text: |
      # Offer
      Pay **$1,200.50** by 3 March 2026, or 人民币8万元 by 2026年4月1日. Write to ada@example.com.

      | Item | Price |
      | --- | --- |
      | Tea | 40 EUR |
  data:
    title: Offer
    outline: [{level: 1, heading: Offer}]
    tables: [[[Item, Price], [Tea, 40 EUR]]]
    dates: [3 March 2026, 2026年4月1日]
    amounts: ["$1,200.50", 人民币8万元, 40 EUR]
    emails: [ada@example.com]
- name: cuts no amount short
  arguments: {text: "$1.5M, $2bn or EUR 1.234,56. 壹拾万元整，二〇二六年一月一日。"}
  contains: {amounts: [$1.5M, $2bn, "EUR 1.234,56", 壹拾万元整], dates: [二〇二六年一月一日]}
