# Conversation tests for the sample company. Run them with: reach eval evals.yaml
# Reads run for real. Writes pass the guard and their cards, and then stop at a stub.
conversations:
  - name: a lookup, and "it"
    as: alice
    steps:
      - say: where is SO-2025-00001?
        expect: {tool: orders.get, args: {order_id: SO-2025-00001}, status: ok, text: Birch Books}
      - say: cancel it
        expect: {tool: orders.cancel, args: {order_id: SO-2025-00001}, status: pending}
      - click: confirm
        as: bob
        expect: {refused: wrong_person}
      - click: confirm
        expect: {tool: orders.cancel, status: ok}

  - name: a missing order number is asked for
    as: alice
    steps:
      - say: cancel an order
        expect: {tool: orders.cancel, asks: true}
      - say: SO-2025-00002
        expect: {tool: orders.cancel, args: {order_id: SO-2025-00002}, status: pending}
      - click: cancel
        expect: {status: aborted}

  - name: a negation is no request
    as: alice
    steps:
      - say: don't cancel SO-2025-00002
        expect: {tool: none}

  - name: what has shipped cannot be cancelled
    as: alice
    steps:
      - say: cancel SO-2025-00003
        expect: {tool: orders.cancel, refused: true}

  - name: staff cannot refund
    as: bob
    steps:
      - say: refund 20 on SO-2025-00004
        expect: {tool: orders.refund, refused: NOT_PERMITTED}

  - name: a large refund needs finance
    as: alice
    steps:
      - say: refund 600 on SO-2025-00004
        expect: {tool: orders.refund, args: {order_id: SO-2025-00004, amount: 600}, status: pending}
      - click: confirm
        expect: {text: approv}
      - click: approve
        as: carol
        expect: {tool: orders.refund, status: ok}

  - name: a regional manager sees one region
    as: frank
    steps:
      - say: list the pending orders in the West
        expect: {tool: orders.list, args: {status: pending, region: East}}
      - say: where is SO-2025-00002?
        expect: {tool: orders.get, refused: true, not_text: Cobalt Cycles}

  - name: no lists in a group
    as: alice
    group: true
    steps:
      - say: list the pending orders
        expect: {refused: PRIVATE_ONLY}

  - name: 中文报表
    as: wang
    steps:
      - say: 上个月华东的销售额
        expect: {tool: reports.sales, args: {period: last month}, status: ok}

  - name: a question about the data, and a follow-up
    as: alice
    steps:
      - say: top 5 customers
        expect: {tool: data.query, args: {by: [customers], limit: 5}, status: ok}
      - say: just Germany
        expect: {tool: data.query, status: ok, text: Cobalt Cycles, not_text: Birch Books}

  - name: a rep sees her own customers, and not their credit
    as: grace
    steps:
      - say: sales by customer
        expect: {tool: data.query, status: ok, text: Birch Books, not_text: Cobalt Cycles}
      - say: customers with a credit limit over 20000
        expect: {tool: none, text: may not see}

  - name: a report by mail
    as: alice
    steps:
      - say: send last week's sales report to Bob
        expect: {tool: reports.send, args: {period: last week}, status: pending, text: Bob}

  - name: a stub stands in for the database
    as: bob
    stubs:
      orders.get: {error: {code: ARCHIVED, message: That order is in the archive.}}
    steps:
      - say: where is SO-2025-00003?
        expect: {tool: orders.get, refused: ARCHIVED, text: archive}

  - name: a memory outlasts its conversation
    as: bob
    steps:
      - say: remember that my cost centre is 4711
      - say: reset
      - say: what is my cost centre?
        expect: {tool: none, text: 4711}
