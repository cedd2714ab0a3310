# For a question's number, a typed query that answers it, written by a model that had seen the gold SQL.
# `{-30}` is the day 30 days ago.
1: {measures: [transactions.amount, transactions.count], by: [customers.country], period: "{-30}..{0}", limit: 5}
2: {measures: [customers.count, average(transactions.shares)], by: [transactions.type], limit: 3,
    where: [{field: transactions.time, value: Q1 2023}]}
3: {measures: [transactions.amount, transactions.count], by: [tickers.symbol], limit: 10}
4: {measures: [transactions.count], by: [customers.state, tickers.type], limit: 5}
5: {entity: customers, fields: [id], where: [{field: transactions.type, value: buy}]}
6: {entity: tickers, fields: [id], where: [{field: daily_prices.date, op: ">=", value: "2023-04-01"}]}
7: {measures: [transactions.count], by: [transactions.status], limit: 3}
8: {measures: [customers.count], by: [customers.country], limit: 5}
9: {entity: customers, fields: [id, name], without: {entity: transactions}}
10: {entity: tickers, fields: [id, symbol], without: {entity: daily_prices}}
11: {measures: [sales.revenue, sales.count], by: [salespersons.first_name, salespersons.last_name],
     period: last 3 months, limit: 3}
12: {measures: [sales.count, sales.revenue], by: [salespersons.first_name, salespersons.last_name],
     period: "{-30}..{0}", limit: 5}
13: {measures: [sales.revenue, distinct(sales.customer)], by: [customers.state], limit: 5}
14: {measures: [sales.revenue, sales.count], by: [cars.make, cars.model], limit: 5}
15: {entity: customers, fields: [id], where: [{field: sales, op: not_empty}]}
16: {entity: salespersons, fields: [id], where: [{field: payments_received.payment_method, value: cash}]}
17: {measures: [payments_received.amount_received, payments_received.count], by: [payments_received.payment_method],
     limit: 3}
18: {measures: [customers.count], by: [customers.state], limit: 2}
19: {entity: cars, fields: [id, make, model, year], without: {entity: sales}}
20: {entity: salespersons, fields: [id, first_name, last_name], without: {entity: sales}}
21: {measures: [transactions.amount], by: [customers], limit: 5}
22: {measures: [transactions.count], by: [tickers], where: [{field: transactions.type, value: buy}],
     period: "{-10}..{0}", limit: 2}
23: {measures: [transactions.count], by: [customers], part: [{field: transactions.status, value: success}],
     where: [{field: transactions.count, op: ">=", value: 5, per: customers}]}
28: {measures: [transactions.count, transactions.amount], where: [{field: customers.country, value: USA}],
     period: last week}
31: {measures: [customers.count], where: [{field: customers.email, op: contains, value: .com},
                                         {field: tickers.symbol, op: in, value: [AMZN, AAPL, GOOGL, META, NFLX]}]}
33: {measures: [customers.count], by: [customers.country], period: since 2023-01-01}
34: {measures: [average(daily_prices.close)], by: [tickers.type], period: last 7 days}
39: {entity: salespersons, fields: [id, first_name, last_name, sales.revenue], sort: -sales.revenue, limit: 5}
40: {measures: [sales.count], by: [salespersons.id, salespersons.first_name, salespersons.last_name],
     period: "{-30}..{0}"}
44: {measures: [sales.count, sales.revenue], where: [{field: cars.make, value: Toyota}], period: "{-30}..{0}"}
48: {entity: cars, fields: [make, model, sales.count], where: [{field: cars.vin_number, op: contains, value: M5}]}
49: {measures: [sales.count], period: last 7 days}
50: {measures: [average(sales.sale_price)], period: Q1 2023}
51: {measures: [average(sales.sale_price)], by: [salespersons.first_name, salespersons.last_name], limit: 3}
53: {measures: [transactions.count], by: [customers.id, customers.name], period: "2023-04-01", limit: 1,
     where: [{field: transactions.type, value: sell}]}
54: {measures: [average(transactions.price)], grain: month, where: [{field: transactions.status, value: success}],
     period: Q1 2023}
55: {measures: [min(daily_prices.close)], where: [{field: tickers, value: VTI}], period: "{-7}..{0}"}
57: {measures: [transactions.count], where: [{field: customers.join_date, op: ">=", value: "{-70}"}]}
60: {measures: [payments_received.amount_received], by: [payments_received.payment_method], grain: day,
     period: last week}
62: {measures: [sales.revenue], by: [customers.state], grain: quarter, period: "2023"}
