# Types, null markers and masks.
decimals_with_a_point:
  csv: "id,price\n1,\"1,234.50\"\n2,\"7,25\"\n3,\"1,234\"\n4,2.505\n5,2.500\n6,1.5e3\n7,\"3,00,000\"\n"
  rules: &price "columns: {id: {type: int}, price: {type: decimal, scale: 2}}"
  rows: [["1", "1234.50"], ["5", "2.50"], ["6", "1500.00"], ["7", "300000.00"]]
  says: [decimal_mark]
decimals_in_a_semicolon_file:
  csv: "id;price\n1;7,25\n2;1.234,50\n3;2.50\n4;1.230\n"
  rules: *price
  rows: [["1", "7.25"], ["2", "1234.50"], ["3", "2.50"]]
  rejects: [[5, BAD_PRICE]]
declared_decimal_comma:
  csv: "id;price\n1;1.230\n2;1,234.50\n"
  rules: "input: {decimal_mark: ','}\ncolumns: {id: {type: int}, price: {type: decimal, scale: 2}}"
  rows: [["1", "1230.00"]]
one_or_a_thousand:
  csv: "id;qty\n1;1,000\n2;1.000\n3;1000\n"
  rules: "columns: {id: {type: int}, qty: {type: int}}"
  rows: [["3", "1000"]]
  says: [decimal_mark]
money_keeps_its_sign:
  csv: "id,price\n1,\"(1,234.50)\"\n2,-$8.00\n3,15.00-\n4,\u22123\n5,₹ 20\n"
  rules: "columns: {id: {type: int}, price: {type: decimal, scale: 2, repair: [money]}}"
  rows: [["1", "-1234.50"], ["2", "-8.00"], ["3", "-15.00"], ["4", "-3.00"], ["5", "20.00"]]
floats_are_finite:
  csv: "id,x\n1,NaN\n2,inf\n3,1e999\n4,2.5\n"
  rules: "columns: {id: {type: int}, x: {type: float, min: 0}}"
  rows: [["4", "2.5"]]
dates_without_a_format:
  csv: "id,day\n1,2026-03-04\n2,2026/03/04\n3,04.03.2026\n4,4 Mar 2026\n5,25/03/2026\n6,04/03/2026\n7,2023-02-29\n"
  rules: "columns: {id: {type: int}, day: {type: date}}"
  rows: [["1", "2026-03-04"], ["2", "2026-03-04"], ["3", "2026-03-04"], ["4", "2026-03-04"], ["5", "2026-03-25"]]
  says: [format]
dates_with_a_format:
  csv: "id,day\n1,04/07/2024\n2,07/26/2024\n3,05/06/24\n4,31/12/9999\n"
  rules: "columns: {id: {type: int}, day: {type: date, format: '%d/%m/%Y'}}"
  rows: [["1", "2024-07-04"], ["4", "9999-12-31"]]
clock_changes:
  csv: "id,at\n1,2024-03-31 02:30:00\n2,2024-10-27 02:30:00\n3,2024-06-01 12:00:00\n"
  rules: "columns: {id: {type: int}, at: {type: timestamp, timezone: Europe/Berlin}}"
  rejects: [[2, BAD_AT], [3, BAD_AT]]
markers_defaults_and_maps:
  csv: "id,status\n1,N/A\n2, OK\n3,refnded\n4,lost\n"
  rules: |
    input: {nulls: ["", N/A]}
    columns:
      id: {type: int}
      status: {repair: [trim, lower, {map: {ok: paid}}, {nearest: 1}], in: [paid, refunded], default: paid}
  rows: [["1", paid], ["2", paid], ["3", refunded]]
clear_and_warn_keep_the_row:
  csv: "id,qty,age\n1,x,200\n"
  rules: "columns: {id: {type: int}, qty: {type: int, on_fail: clear}, age: {type: int, max: 120, on_fail: warn}}"
  rows: [["1", null, "200"]]
masks_hide_values_everywhere:
  csv: "id,phone\n1,9876543210\n2,98765x3211\n3,9876543212,\"\n4,123\n"
  rules: &phone "columns: {id: {type: int}, phone: {pattern: '\\d+', mask: {keep_first: 2, keep_last: 2}}}"
  rows: [["1", "98******10"], ["4", "***"]]
  hides: ["9876543210", 98765x3211, "9876543212"]
new_column_beside_a_masked_one: {csv: "id,phone,mobile\n1,9876543210,9876543219\n", rules: *phone, exit: 1, says: [extra_columns], hides: ["9876543219"]}
masks_count_characters_and_take_any_type:
  csv: "a,b,c,d\nZoë Müller,Zoë,4111111111111111,2026-03-04\nZoë,,12,\n"
  rules: |
    columns:
      a: {mask: {keep_first: 3}}
      b: {mask: redact}
      c: {type: int, mask: {keep_last: 4}}
      d: {type: date, mask: {redact: hidden}}
  rows: [["Zoë*******", "***", "************1111", hidden], ["***", null, "**", null]]
a_hash_needs_its_secret: {csv: "a\nx\n", rules: "columns: {a: {mask: {hash: {env: NOT_SET}}}}", exit: 2, says: [NOT_SET]}
a_required_value_is_never_cleared:
  csv: "a,b\nx,1\n0,1\n1,x\n1,0\n"
  rules: |
    columns:
      a: {type: int, min: 1, required: true, on_fail: clear}
      b: {type: int, min: 1, required: true, on_fail: warn}
  rows: [["1", "0"]]
  failures: {a.type: 1, a.min: 1, b.type: 1, b.min: 1}
clear_nulls_a_value_that_fails_a_check:
  csv: "a,b\n0,x\n5,y\n"
  rules: "columns: {a: {type: decimal, gt: 0, on_fail: clear}, b: {in: [y], on_fail: clear}}"
  rows: [[null, null], ["5.00", y]]
abort_fails_the_run: {csv: "a\n1\nx\n", rules: "columns: {a: {type: int, on_fail: abort}}", exit: 1, says: [a.type]}
a_column_has_its_own_markers:
  csv: "country,qty,note\nNA,-999,\nIN,,NA\n"
  rules: "input: {nulls: ['', NA]}\ncolumns: {country: {nulls: ['']}, qty: {type: int, nulls: -999}, note: {nulls: []}}"
  rows: [[NA, null, ""], [IN, null, NA]]
a_default_fills_null_and_never_a_bad_value:
  csv: "id,day\n1,\n2,soon\n"
  rules: "columns: {id: , day: {type: date, format: '%d/%m/%Y', default: 2026-03-04, required: true}}"
  rows: [["1", "2026-03-04"]]
  repairs: {day.default: 1}
a_default_has_the_columns_type: {csv: "a\n1\n", rules: "columns: {a: {type: int, default: 2.5}}", exit: 2, says: [default]}
bounds_between_two_values:
  csv: "a,b\n0.00,1\n0.01,0\n0.01,1\n0.02,2\n0.03,2\n0.02,3\n"
  rules: "columns: {a: {type: decimal, gt: 0.001, max: 0.029}, b: {type: int, min: 0.5, lt: 2.5}}"
  rows: [["0.01", "1"], ["0.02", "2"]]
date_bounds_are_iso_or_in_the_format:
  csv: "day\n03/03/2026\n04/03/2026\n01/04/2026\n02/04/2026\n"
  rules: "columns: {day: {type: date, format: '%d/%m/%Y', min: 2026-03-04, max: 01/04/2026}}"
  rows: [["2026-03-04"], ["2026-04-01"]]
a_key_of_another_type: {csv: "a\n1\n", rules: "columns: {a: {format: '%Y-%m'}}", exit: 2, says: [date or timestamp]}
a_format_from_another_language: {csv: "a\n1\n", rules: "columns: {a: {type: date, format: dd/MM/yyyy}}", exit: 2, says: ["%d/%m/%Y"]}
minutes_for_months: {csv: "a\n1\n", rules: "columns: {a: {type: date, format: '%d/%M/%Y'}}", exit: 2, says: [month]}
a_misspelt_zone: {csv: "a\n1\n", rules: "columns: {a: {type: timestamp, timezone: Europe/Berln}}", exit: 2, says: [Europe/Berlin]}
an_unknown_form: {csv: "a\n1\n", rules: "columns: {a: {is: e-mail}}", exit: 2, says: ["'email'"]}
multiple_of:
  csv: "eggs,cash,big\n12,0.15,1e35\n-6,-2,\n7,0.05,0\n,0.16,0\n0,0,0.25\n"
  rules: |
    columns:
      eggs: {type: int, multiple_of: 6}
      cash: {type: decimal, scale: 2, multiple_of: 0.05}
      big: {type: decimal, precision: 38, multiple_of: 0.5}
  rejects: [[4, BAD_EGGS], [5, BAD_CASH], [6, BAD_BIG]]
  failures: {eggs.multiple_of: 1, cash.multiple_of: 1, big.multiple_of: 1}
  says: [must be a multiple of 0.05]
