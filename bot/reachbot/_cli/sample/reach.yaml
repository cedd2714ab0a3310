# Acme is a sample company: its people, orders and services are made up.
# Paths are relative to this file. `reach check` validates it, and a running bot picks up edits.
version: 1
server: {host: 127.0.0.1, port: 8080}
store: sqlite:///reach.db                 # or redis://localhost:6379/0

# With no model, the embedded matcher understands requests. Secrets come from the environment or a .env file here.
# models:
#   main: {base_url: "https://api.openai.com/v1", api_key: "${OPENAI_API_KEY}", name: gpt-4o, context_window: 128000}
#   light: {name: gpt-4o-mini}
intent: {direct_answers: all}             # even with a model, plain requests and clear handbook answers need none

tenants:
  acme:
    language: en                          # or zh; a reply follows the language of its message
    timezone: UTC

    channels:
      web: {type: web}                    # the chat in a browser
      # slack: {type: slack, transport: socket, bot_token: "${SLACK_BOT_TOKEN}", app_token: "${SLACK_APP_TOKEN}"}
      # api: {type: api, token: "${API_TOKEN}"}

    domains:
      orders:
        database: sqlite:///orders.db     # any SQLAlchemy URL
        table: orders
        id_pattern: 'SO-\d{4}-\d{5}'
        currency: USD
        columns: {id: order_no, status: state, customer: buyer, total: amount, region: area,
                  placed_at: created_at, tracking: tracking_no, refunded: refunded}
        statuses: {pending: [new, paid], shipped: [sent], delivered: [done], cancelled: [void]}
        writes: true                      # cancel and refund update this table
        reopen: true                      # so that a cancellation can be undone
      data: {database: "sqlite:///orders.db", model: data.yaml}   # any question about the tables in the model
      reports:
        mail_folder: mail                 # to send real mail, replace this line with the next
        # smtp: {host: smtp.example.com, sender: bot@example.com, username: bot, password: "${SMTP_PASSWORD}"}
      ops:
        services:                         # a real one has a `url` or a `tcp` address; this one is down until restarted
          printer: {file: printer.up, restart: [touch, printer.up], aliases: [label printer, 打印机, 打印服务]}
        logs: {shop: shop.log}
      knowledge:                          # PDF, Word, Markdown, HTML, text and spreadsheets
        sources: [{path: handbook}]       # one with `roles: [finance]` is shown to them alone

    roles:                                # only roles grant
      staff: {allow: [orders.get, orders.list, "results.*", knowledge.ask, knowledge.notes]}
      support: {inherits: [staff], allow: [orders.cancel, orders.reopen, orders.refund, "reports.*", "data.*", "knowledge.*"]}
      finance: {inherits: [staff], allow: [reports.sales, reports.export, "data.*"]}
      regional: {inherits: [staff], allow: ["reports.*", "data.*"]}
      rep: {allow: ["data.*", "results.*", knowledge.ask]}
      admin: {allow: ["*"], console: true}

    users:                                # sample people; link a real one with `accounts: {slack: U012AB3CD}`
      alice: {name: Alice Chen, aliases: [陈经理], email: alice@example.com, roles: [support], manager: erin}
      bob: {name: Bob Miller, email: bob@example.com, roles: [staff], manager: alice}
      carol: {name: Carol Diaz, email: carol@example.com, roles: [finance], manager: erin}
      dave: {name: Dave Okafor, email: dave@example.com, roles: [finance], manager: carol}
      erin: {name: Erin Walsh, email: erin@example.com, roles: [admin]}
      frank: {name: Frank Rossi, email: frank@example.com, roles: [regional], attributes: {region: East}, manager: erin}
      grace: {name: Grace Liu, email: grace@example.com, roles: [rep], attributes: {rep_id: 1}, manager: frank}
      wang: {name: 王芳, aliases: [小王, Wang Fang], email: wang@example.com, roles: [support], manager: alice,
             language: zh, timezone: Asia/Shanghai}

    destinations:                         # an address, or a chat: {channel: slack, chat: C024BE91L}
      sales-team: {email: sales@example.com, aliases: [sales team, 销售部, 销售团队]}
      # it-support: {channel: slack, chat: C024BE91L}
    # helpdesk: it-support                # where "talk to a human" goes

    guard:                                # every matching rule applies, and deny wins
      - {tools: [orders.refund], when: "args.amount + preview.refunded > 500", approvers: {roles: [finance], count: 1}}
      - {tools: [orders.refund], when: "args.amount > 1000", approvers: {manager: true, roles: [admin]}}
      - {tools: [orders.refund], when: "args.amount > 5000", deny: true, message: Ask the finance team.}
      - {tools: ["*"], when: "'purge' in request", confirm: true}
      - {tools: [orders.get], rate: 30/min}                 # for each person
      - {tools: [orders.list, data.list], private: true}    # never in a group
      - {tools: ["orders.*", "reports.*"], for_roles: [regional], bind: {region: user.region}}
      - {tools: ["data.*"], for_roles: [regional], rows: {orders.region: user.region}, open: [products]}
      - {tools: ["data.*"], for_roles: [rep], rows: {customers.rep: user.rep_id}, open: [products]}
      - {tools: ["data.*"], for_roles: [rep], hide: [customers.credit_limit]}

    schedules:                            # people make their own in chat: "send me the sales report every Monday at 9"
      patrol: {every: 15m, run_as: erin, tool: ops.patrol}  # silent while nothing changes
      weekly-sales: {cron: "0 9 * * mon", run_as: frank, tool: reports.sales, args: {period: last week}}

    events:                               # POST /events/acme/order_late, signed as in Standard Webhooks
      order_late:
        secret: "<made by reach init>"    # random, and yours alone; move it to .env before you share this file
        notify: [alice]
        text: "Order {{ event.order_id }} is late."
