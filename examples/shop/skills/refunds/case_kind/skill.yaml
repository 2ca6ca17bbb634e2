version: "1.0.0"
title: 售后类型
description: Which kind of after-sales case an order is, by its state. It is a return, a cancellation or none.
use_when: The state of an order is known, and the user asks what can be done about it.
avoid_when: Only the order's id is known; use after_sales.
examples: ["What kind of case is a delivered order?", "已付款的订单算哪种售后？"]
tags: [read_only, "data_domain:shop"]
parameters:
  type: object
  properties:
    state: {type: string, enum: [unpaid, paid, delivered], description: As order_status gives it.}
  required: [state]
