version: "1.0.0"
title: 订单状态
description: Whether one order is unpaid, paid or delivered, and its total.
use_when: The user asks what has become of an order.
avoid_when: The state of a refund; use refund_progress. Never guess an order id; ask.
examples: ["Did order A-1001 arrive?", "订单 A-1002 付款了吗？"]
tags: [read_only, "data_domain:shop"]
parameters:
  type: object
  properties:
    order_id: {type: string, pattern: "^A-[0-9]{1,12}$", description: Such as A-1001.}
  required: [order_id]
permissions:
  secrets: [SHOP_READ_TOKEN]
  network: ["127.0.0.1:8765"]
