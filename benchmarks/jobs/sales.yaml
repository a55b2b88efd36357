columns:
  txn_id: {type: int, required: true}
  day: {type: date, required: true}
  customer: {repair: [trim]}
  email: {required: true}
  sku: {pattern: 'SKU-\d{5}'}
  qty: {type: int, required: true, min: 1}
  price: {type: decimal, scale: 2, required: true, gt: 0}
  note: {type: string}
gates:
  - {metric: rejected, max: 1%}
