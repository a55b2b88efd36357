input: {decimal_mark: ","}
columns:
  meter: {required: true, pattern: 'DE\d{8}'}
  read_at: {type: timestamp, format: "%d.%m.%Y %H:%M", required: true}
  kwh: {type: decimal, scale: 3, required: true, min: 0}
  volts: {type: float, min: 207, max: 253}
  quality: {repair: [trim, upper], in: [W, E, V]}
  tariff: {in: [HT, NT]}
  estimated: {type: bool}
gates:
  - {metric: rejected, max: 1%}
