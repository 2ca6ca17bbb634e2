version: "1.0.0"
title: 申请退款
description: Ask for the refund of one paid order. An order is refunded only once.
use_when: The user clearly wants their money back for an order.
avoid_when: Following a refund that exists; use refund_progress. Never guess an order id; ask.
examples: ["Refund order A-1001, it arrived broken.", "订单 A-1002 我要退款"]
tags: [destructive, "data_domain:shop"]
once_per: [order_id]
parameters:
  type: object
  properties:
    order_id: {type: string, pattern: "^A-[0-9]{1,12}$", description: Such as A-1001.}
    reason: {type: string, minLength: 1, maxLength: 500, description: "Why, in the user's words."}
    amount: {type: number, exclusiveMinimum: 0, description: "How much to pay back. Default: the order's total."}
  required: [order_id, reason]
permissions:
  secrets: [SHOP_REFUND_TOKEN]
  network: ["127.0.0.1:8765"]
