# Lookups, SQL, `unique` and stages.
lookup_and_check:
  csv: "id,item,amount\n1,chai,15\n2,dosa,40\n3,cake,10\n4,chai,x\n"
  beside: {menu.csv: "item,price\nchai,15\ndosa,45\n"}
  rules: |
    columns: {id: {type: int}, item: {type: string}, amount: {type: int}}
    lookups:
      menu: {file: menu.csv, key: item, add: [price], reason: UNKNOWN_ITEM}
    checks:
      WRONG_PRICE: amount = cast(price as integer)
  counters: {GOOD: 1, HEADER: 1, WRONG_PRICE: 1, UNKNOWN_ITEM: 1, BAD_AMOUNT: 1}
an_expression_error_costs_one_row:
  csv: "id,code\n1,12\n2,x\n3,\n"
  rules: "columns: {id: {type: int}, code: {type: string}}\nchecks: {SMALL_CODE: 'cast(code as integer) > 3'}"
  rows: [["1", "12"], ["3", null]]
  rejects: [[3, SMALL_CODE]]
expressions_read_no_files:
  csv: "id\n1\n"
  rules: "columns: {id: {type: int}}\nchecks: {PEEK: \"id < (select count(*) from read_csv('in.csv'))\"}"
  exit: 2
unique_keeps_the_first_good_row:
  files: {a.csv: "id,qty\n1,x\n1,4\n,7\n", b.csv: "id,qty\n2,5\n01,6\n,8\n"}
  rules: "columns: {id: {type: int, unique: true}, qty: {type: int}}"
  rows: [["1", "4"], [null, "7"], ["2", "5"], [null, "8"]]
  rejects: [[2, BAD_QTY, "1,x"], [3, DUPLICATE, "01,6"]]
masks_apply_after_checks_and_unique:
  csv: "id,phone\n1,9876543210\n2,9811111110\n3,9876543210\n4,9000000000\n"
  rules: |
    columns: {id: {type: int}, phone: {unique: true, mask: {keep_first: 2, keep_last: 2}}}
    checks: {ZEROS: "phone not like '%00000%'"}
  rows: [["1", "98******10"], ["2", "98******10"]]
  rejects: [[4, DUPLICATE], [5, ZEROS]]
  hides: ["9876543210", "9000000000"]
dropped_columns_are_judged_and_read:
  csv: "id,secret\n1,5\n2,x\n"
  rules: "columns: {id: {type: int}, secret: {type: int, drop: true}}\ncompute: {twice: secret * 2}"
  rows: [["1", "10"]]

lookup_keys_compare_as_the_rows_type:
  csv: "store,day\n7,04/03/2026\n07,05/03/2026\n8,04/03/2026\n,04/03/2026\n"
  beside: {rota.csv: "\uFEFFShop;Day;Lead;Bonus\r\n007;2026-03-04;Asha;1,50\r\n7;05/03/2026;;2\r\n;;x;1\r\n"}
  rules: |
    columns: {store: {type: int}, day: {type: date, format: "%d/%m/%Y"}}
    lookups:
      rota: {file: rota.csv, key: {store: shop, day: }, add: {lead: , bonus: {type: decimal, scale: 2}}}
  rows: [["7", "2026-03-04", Asha, "1.50"], ["7", "2026-03-05", null, "2.00"], [null, "2026-03-04", null, null]]
  failures: {rota.lookup: 1}
  rejects: [[4, BAD_STORE]]
lookups_chain_and_read_json:
  csv: "store\nA\nB\nC\n"
  beside: {stores.csv: "store,city\nA,Pune\nB,Goa\n", cities.jsonl: "{\"city\": \"Pune\", \"zone\": 3}\n"}
  rules: |
    columns: {store: }
    lookups:
      stores: {file: stores.csv, key: store, add: city}
      cities: {file: cities.jsonl, key: city, add: {zone: {type: int, required: true}}}
  rows: [[A, Pune, "3"]]
  failures: {stores.lookup: 1, cities.lookup: 1}
lookup_that_only_warns:
  csv: "item\nchai\ncake\n"
  beside: &menu {menu.csv: "item,price\nchai,15\n"}
  rules: "columns: {item: }\nlookups: {menu: {file: menu.csv, key: item, add: {price: {type: int, default: 0}}, on_fail: warn}}"
  rows: [[chai, "15"], [cake, "0"]]
lookup_that_clears:
  csv: "id,item\n1,chai\n2,cake\n"
  beside: *menu
  rules: "columns: {id: , item: }\nlookups: {menu: {file: menu.csv, key: item, on_fail: clear}}"
  rows: [["1", chai], ["2", null]]
lookup_that_aborts:
  csv: "item\nchai\ncake\n"
  beside: *menu
  rules: "columns: {item: }\nlookups: {menu: {file: menu.csv, key: item, on_fail: abort}}"
  exit: 1
  says: [menu.lookup]
empty_lookup_finds_nothing:
  csv: "item\nchai\n"
  beside: {menu.csv: "item,price\n"}
  rules: &priced "columns: {item: }\nlookups: {menu: {file: menu.csv, key: item, add: {price: {type: int}}}}"
  rejects: [[2, BAD_ITEM]]
repeated_lookup_key: {csv: "item\nchai\n", beside: {menu.csv: "item,price\nchai,1\ndosa,2\nchai,1\n"}, rules: *priced, exit: 2, says: ["menu.csv:4", "menu.csv:2"]}
mistyped_lookup_value: {csv: "item\nchai\n", beside: {menu.csv: "item,price\nchai,1\ndosa,2.6\n"}, rules: *priced, exit: 2, says: ["menu.csv:3", price]}
broken_lookup_record: {csv: "item\nchai\n", beside: {menu.csv: "item,price\nchai,1\ndosa\n"}, rules: *priced, exit: 2, says: ["menu.csv:3"]}
lookup_lacks_a_column: {csv: "item\nchai\n", beside: {menu.csv: "item,prize\nchai,1\n"}, rules: *priced, exit: 2, says: [price]}
lookup_is_missing: {csv: "item\nchai\n", rules: *priced, exit: 2, says: ["rules.yaml:2", menu.csv]}
file_has_the_looked_up_column: {csv: "item,Price\nchai,9\n", beside: *menu, rules: *priced, exit: 1, says: [Price, extra_columns]}
file_has_the_computed_column: {csv: "a,b\n1,9\n", rules: "columns: {a: }\ncompute: {b: a}", exit: 1, says: [extra_columns]}

expressions_see_the_row_before_compute:
  csv: "a,b,note\n1,2,hi\n"
  rules: "columns: {a: {type: int}, b: {type: int}}\ncompute: {a: b, b: a, sum: a + b}\nchecks: {SWAPPED: a = 2 and sum = 3}"
  rows: [["2", "1", "3", hi]]
one_computed_column_cannot_read_another: {csv: "a\n1\n", rules: "columns: {a: }\ncompute: {b: a, c: b}", exit: 2, says: [before]}
decimals_stay_exact:
  csv: "price\n10.05\n"
  rules: "columns: {price: {type: decimal, scale: 2}}\ncompute: {tax: price * 0.18}"
  rows: [["10.05", "1.8090"]]
a_typed_result_is_never_rounded:
  csv: "qty\n4\n5\n"
  rules: "columns: {qty: {type: int}, half: {type: int}, third: {type: decimal, scale: 1}}\ncompute:\n  half: qty / 2\n  third: round(qty / 3, 1)"
  rows: [["4", "2", "1.3"]]
  failures: {half.type: 1}
column_checks_judge_the_result:
  csv: "qty\n4\n50\nx\n\"\"\n"
  rules: "columns: {qty: {type: int}, total: {max: 100, required: true}}\ncompute: {total: qty * 3}"
  rows: [["4", "12"]]
  failures: {total.max: 1, qty.type: 1, total.required: 1}
a_rewritten_column_is_repaired_once:
  csv: "code\na\n"
  rules: "columns: {code: {repair: [upper]}}\ncompute: {code: code || 'x'}"
  rows: [[Ax]]
  repairs: {code.upper: 1}
a_cleared_value_is_null_to_compute:
  csv: "id,qty\n1,x\n"
  rules: "columns: {id: , qty: {type: int, on_fail: clear}}\ncompute: {n: 'coalesce(qty, 0)'}\nchecks: {HAS_QTY: qty is not null}"
  rows: [["1", null, "0"]]
compute_errors_cost_their_rows:
  csv: "a,b\n6,3\n6,0\n9223372036854775807,1\n6,\n"
  rules: "columns: {a: {type: int}, b: {type: int}}\ncompute: {ratio: a / b, twice: a * 2}"
  rows: [["6", "3", "2.0", "12"], ["6", null, null, "12"]]
  failures: {ratio.compute: 1, twice.compute: 1}
a_guard_prevents_an_error:
  csv: "a,b\n6,3\n6,0\n1,3\n"
  rules: "columns: {a: {type: int}, b: {type: int}}\nchecks: {RATIO: b = 0 or a // b > 1}"
  rejects: [[4, RATIO]]
where_and_warn:
  csv: "status,price\nrefunded,9000\npaid,9000\n,9000\nrefunded,1\n"
  rules: |
    columns: {status: , price: {type: int}}
    checks:
      BIG_REFUND: {require: price < 5000, where: status = 'refunded', on_fail: warn, counter: REFUNDS}
    gates: [{metric: BIG_REFUND, max: 50%, of: REFUNDS}]
  counters: {GOOD: 4, HEADER: 1, REFUNDS: 2}
  failures: {BIG_REFUND: 1}
a_gate_counts_a_checks_rows_once:
  csv: "a\n1\n2\n"
  rules: "columns: {a: {type: int}}\nchecks: {SMALL: a > 1}\ngates: [{metric: SMALL, min: 1, max: 1}]"
  counters: {GOOD: 1, HEADER: 1, SMALL: 1}
a_column_names_the_reason_before_a_check:
  csv: "a,b\n0,x\n0,1\n"
  rules: "columns: {a: {type: int}, b: {type: int}}\nchecks: {ZERO: a > 0, BOTH: a > b}"
  rejects: [[2, BAD_B], [3, ZERO]]
  failures: {b.type: 1, ZERO: 2, BOTH: 1}
a_check_that_aborts: {csv: "a\n1\n2\n", rules: "columns: {a: }\nchecks: {ONE: {require: a = '1', on_fail: abort}}", exit: 1}
sql_is_in_the_columns_time_zone:
  csv: "at\n2026-03-04 01:00:00\n"
  rules: "columns: {at: {type: timestamp, timezone: Asia/Kolkata, drop: true}}\ncompute: {day: '\"at\"::date', hour: hour(\"at\")}"
  rows: [["2026-03-04", "1"]]
sql_in_a_zone_that_is_an_offset:
  csv: "t\n2026-03-04 01:00:00\n"
  rules: "columns: {t: {type: timestamp, timezone: '-03:30', drop: true}}\ncompute: {clock: t::timestamp::time::varchar, next: t + interval 1 day}"
  rows: [["01:00:00", "2026-03-05 01:00:00-03:30"]]
a_cast_that_no_value_survives:
  csv: "t\n2026-03-04\n"
  rules: "columns: {t: date}\nchecks: {EARLY: t::int < 5}"
  exit: 2
  says: [DATE -> INTEGER]

computed_from_a_masked_column:
  csv: &phones "phone\n9876543210\n"
  rules: "columns: {phone: {mask: redact}}\ncompute: {area: 'phone[:3]'}"
  exit: 2
  says: ["sensitive: false"]
computed_from_a_masked_column_on_purpose:
  csv: *phones
  rules: "columns: {phone: {mask: redact}, area: {sensitive: false}, rest: {mask: {keep_last: 1}}}\ncompute: {area: 'phone[:3]', rest: 'phone[4:]'}"
  rows: [["***", "987", "******0"]]
sensitivity_is_inherited:
  csv: "card\nx4111\n"
  beside: {cards.csv: "card,holder\nx4111,Zed Example\n"}
  rules: |
    columns: {card: {sensitive: true}, copy: {max_length: 1, on_fail: warn}}
    lookups: {cards: {file: cards.csv, key: card, add: {holder: {max_length: 1, on_fail: warn}}}}
    compute: {copy: upper(card)}
    checks: {NUMBER: {require: "card::json is not null and card::int > 0", on_fail: warn}}
  failures: {copy.max_length: 1, holder.max_length: 1, NUMBER: 1}
  hides: [x4111, X4111, Zed]

unique_on_several_columns:
  csv: "a,b\nx,yz\nxy,z\nx,yz\nx,\nx,\n"
  rules: "columns: {a: , b: }\nunique: [a, b]"
  rejects: [[4, DUPLICATE]]
  failures: {a+b.unique: 1}
unique_on_a_computed_column:
  csv: "email\nA@x.org\na@x.org\n"
  rules: "columns: {email: , key: {unique: true, drop: true}}\ncompute: {key: lower(email)}"
  rows: [[A@x.org]]
unique_that_warns_or_clears:
  csv: "a,b\n1,1\n1,1\n"
  rules: "columns: {a: {unique: true, on_fail: warn}, b: {unique: true, on_fail: clear}}"
  rows: [["1", "1"], ["1", null]]
unique_names_an_unknown_column: {csv: "id\n1\n", rules: "columns: {id: }\nunique: [[idd]]", exit: 2, says: ["did you mean 'id'"]}

layout_holds: {csv: "a,x,b\n1,2,3\n", rules: &layout "layout: {order: [a, '', b], max_columns: 3}\ncolumns: {b: , a: }", rows: [["3", "1", "2"]]}
layout_in_another_order: {csv: "b,x,a\n1,2,3\n", rules: *layout, exit: 1, says: ["column 1 is not 'a'"]}
layout_with_a_column_more: {csv: "a,x,b,y\n1,2,3,4\n", rules: *layout, exit: 1, says: [at most 3]}

text_is_never_rounded_to_a_number:
  csv: "amount,price\n15,15.0\n15,14.6\n16,0x10\n9007199254740993,9007199254740993\n"
  rules: |
    columns: {amount: {type: int}, price: }
    checks:
      IMPLIED: amount = price
      LISTED: price in (15, 16, 9007199254740993)
      CAST: amount = cast(price as bigint)
      LITERAL: amount > '14.6'
  failures: {IMPLIED: 2, LISTED: 2, CAST: 2}
decimal_casts_of_text_are_exact_too:
  csv: "price\n0.07\n1234567.89\n1.005\n"
  rules: "columns: {price: }\ncompute:\n  exact: price::decimal(18, 2)"
  rejects: [[4, BAD_EXACT]]
a_comma_ends_unquoted_sql: {csv: "a\n1\n", rules: "columns: {a: }\nchecks: {A: {require: a in (1, 2)}}", exit: 2, says: [quote SQL]}
values_outside_a_functions_domain:
  csv: "doc,n\n\"{\"\"a\"\": 1}\",100\noops,0\n\"\",\"\"\n"
  rules: "columns: {doc: , n: {type: int}}\ncompute:\n  a: doc ->> 'a'\n  digits: log(n)"
  rows: [['{"a": 1}', "100", "1", "2.0"], [null, null, null, null]]
  failures: {a.compute: 1, digits.compute: 1}
a_type_alone_declares_a_column:
  csv: "id,item\n01,chai\n"
  beside: {menu.csv: "item,price\nchai,015\n"}
  rules: "columns: {id: int, item: string}\nlookups: {menu: {file: menu.csv, key: item, add: {price: int}}}"
  rows: [["1", chai, "15"]]
a_list_declares_text_columns: {csv: "a,b\n01,2\n", rules: "columns: [b, a]", rows: [["2", "01"]]}
