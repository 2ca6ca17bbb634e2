version: "1.0.0"
title: 退款进度
description: How far a requested refund has come.
use_when: The user has asked for a refund and wants to know where it stands.
avoid_when: Asking for a new refund; use refund_request.
examples: ["Has refund R-1001 been approved?", "我的退款到哪一步了？"]
tags: [read_only, "data_domain:shop"]
parameters:
  type: object
  properties:
    refund_id: {type: string, pattern: "^R-[0-9]{1,12}$", description: Such as R-1001.}
  required: [refund_id]
permissions:
  secrets: [SHOP_REFUND_TOKEN]
  network: ["127.0.0.1:8765"]
