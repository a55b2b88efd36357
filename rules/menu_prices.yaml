# dqmap clean sample_data/orders.csv -r rules/menu_prices.yaml -o build/priced
columns:
  order_id: {type: int, required: true, unique: true}
  item: {repair: [trim, lower], required: true}
  amount: {type: int, required: true, gt: 0}
lookups:
  menu: {file: ../sample_data/menu.csv, key: item, add: {price: {type: int}}, reason: UNKNOWN_ITEM}
compute:
  tax: amount * 0.05
checks:
  WRONG_PRICE: amount = price
gates:
  - {metric: rejected, max: 25%} # the sample is small, and dirty on purpose
tests:
  - {row: {order_id: 1, item: Chai, amount: 15}, expect: {price: 15, tax: 0.75}}
  - {row: {order_id: 2, item: dosa, amount: 40}, reason: WRONG_PRICE}
  - {row: {order_id: 3, item: cake, amount: 10}, reason: UNKNOWN_ITEM}
