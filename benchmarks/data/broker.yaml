# A model of defog-data's broker database.
entities:
  customers:
    table: sbcustomer
    key: sbcustid
    label: name
    time: join_date
    fields:
      id: {column: sbcustid}
      name: {column: sbcustname}
      email: {column: sbcustemail}
      phone: {column: sbcustphone}
      city: {column: sbcustcity}
      state: {column: sbcuststate}
      country: {column: sbcustcountry}
      join_date: {column: sbcustjoindate, words: [joined, signed up]}
      status: {column: sbcuststatus}
  tickers:
    table: sbticker
    key: sbtickerid
    label: symbol
    fields:
      id: {column: sbtickerid}
      symbol: {column: sbtickersymbol}
      name: {column: sbtickername}
      type: {column: sbtickertype}
      exchange: {column: sbtickerexchange}
      currency: {column: sbtickercurrency}
      active: {column: sbtickerisactive}
  daily_prices:
    table: sbdailyprice
    key: [sbdptickerid, sbdpdate]
    time: date
    links: {ticker: {to: tickers, by: sbdptickerid}}
    fields:
      date: {column: sbdpdate}
      open: {column: sbdpopen, words: [opening price]}
      high: {column: sbdphigh, words: [high price]}
      low: {column: sbdplow, words: [low price]}
      close: {column: sbdpclose, words: [closing price, close price]}
      volume: {column: sbdpvolume}
  transactions:
    table: sbtransaction
    key: sbtxid
    time: time
    links: {customer: {to: customers, by: sbtxcustid}, ticker: {to: tickers, by: sbtxtickerid}}
    fields:
      time: {column: sbtxdatetime}
      type: {column: sbtxtype}
      status: {column: sbtxstatus}
      shares: {column: sbtxshares}
      price: {column: sbtxprice}
      amount: {column: sbtxamount}
    measures:
      amount: {sum: sbtxamount, words: [transaction amount]}
      shares: {sum: sbtxshares, words: [shares traded]}
      tax: {sum: sbtxtax}
      commission: {sum: sbtxcommission}
default_measure: transactions.amount
