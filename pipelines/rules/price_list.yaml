columns:
  item: {required: true, unique: true, pattern: '[a-z ]+'}
  price: {type: int, required: true, gt: 0}
