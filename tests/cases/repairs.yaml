# One case for each repair.
trim:
  csv: "a,b\n\u00a0x y\t,1\n\u3000,2\nz,3\n"
  rules: "columns: {a: {repair: trim}}"
  rows: [[x y, "1"], [null, "2"], [z, "3"]]
  repairs: {a.trim: 2}
letter_case:
  csv: "a,b,c\nΟΔΟΣ Ä,straße,o'NEIL-rao éa\nx,X,X\n"
  rules: "columns: {a: {repair: lower}, b: {repair: upper}, c: {repair: title}}"
  rows: [[οδος ä, STRASSE, O'Neil-Rao Éa], [x, X, X]]
  repairs: {a.lower: 1, b.upper: 1, c.title: 1}
collapse_spaces:
  csv: "a\n\"x  y\u00a0\u00a0z\n\tw\"\nx y\n  x  \n"
  rules: "columns: {a: {repair: collapse_spaces}}"
  rows: [[x y z w], [x y], [" x "]]
  repairs: {a.collapse_spaces: 2}
strip_control:
  csv: "a\nx\x07y\u200bz\ufeff\n\"x\ty\nz\"\nक्\u200dष\n"
  rules: "columns: {a: {repair: strip_control}}"
  rows: [[xyz], ["x\ty\nz"], ["क्\u200dष"]]
  repairs: {a.strip_control: 1}
normalize:
  csv: "a,b\nZoe\u0308,ﬁ１２\nZoë,x\n"
  rules: "columns: {a: {repair: normalize}, b: {repair: [{normalize: NFKC}]}}"
  rows: [[Zoë, fi12], [Zoë, x]]
  repairs: {a.normalize: 1, b.normalize: 1}
replace:
  csv: "a,b\n1.2.3-4,5 kg\n9,7\n"
  rules: |
    columns:
      a: {repair: [{replace: {text: ., with: ''}}, {replace: {text: '-', with: '\1'}}]}
      b: {type: int, repair: [{replace: {pattern: '(\d+) ?kg', with: '\1'}}]}
  rows: [['123\14', "5"], ["9", "7"]]
  repairs: {a.replace: 1, b.replace: 1}
replace_with_a_missing_group:
  csv: "a\nx\n"
  rules: "columns: {a: {repair: [{replace: {pattern: x, with: '\\1'}}]}}"
  exit: 2
  says: [group]
extract:
  csv: "a,b,c\n\"see\nNo. A1, No. B2\",x12y34,ab1\nnone,none,2b\n"
  rules: |
    columns:
      a: {repair: [{extract: 'No\. (\w+)'}]}
      b: {repair: [{extract: '\d+'}]}
      c: {repair: [{extract: '\d*'}]}
  rows: [[A1, "12", ab1], [none, none, "2"]]
map_is_one_step_and_keeps_scalars_as_typed:
  csv: "id,a\n1,x\n2,y\n3,NO\n4,007\n5,7\n"
  rules: "columns: {id: , a: {repair: [{map: {x: y, y: z, NO: , 007: 1.10}}]}}"
  rows: [["1", y], ["2", z], ["3", null], ["4", "1.10"], ["5", "7"]]
  repairs: {a.map: 4}
zero_pad:
  csv: "id,a\n1,501\n2,123456\n3,A1\n4,\n5,-1\n"
  rules: "columns: {id: , a: {repair: [{zero_pad: 5}]}}"
  rows: [["1", "00501"], ["2", "123456"], ["3", A1], ["4", null], ["5", "-1"]]
  repairs: {a.zero_pad: 1}
money:
  csv: "a\n$-1\n($2.50)\n$ (3)\nUSD 4\n5 €-\nRs.60\n$.70\n8,-\nRs. 900/-\n–10 kr\nR$ 1 100.5\n12\n"
  rules: &money "input: {delimiter: tab}\ncolumns: {a: {type: decimal, repair: money}}"
  rows: [["-1.00"], ["-2.50"], ["-3.00"], ["4.00"], ["-5.00"], ["60.00"], ["0.70"], ["8.00"], ["900.00"], ["-10.00"], ["1100.50"], ["12.00"]]
  repairs: {a.money: 11}
money_leaves_what_it_cannot_be_sure_of:
  csv: "a\n(-5)\n5.-\n-5-\n(5\n5 CR\n5 DR\n$5k\n$5M\n50¢\n5%\n$5-6\n<$5\n$1e\n5 6\n$\n$7\n"
  rules: *money
  rows: [["7.00"]]
nearest:
  csv: "id,a\n1,refnded\n2,cot\n3,refndd\n4, N/A\n5, \n6,cat\n"
  rules: |
    input: {nulls: ['', N/A]}
    columns: {id: , a: {repair: [trim, {nearest: 1}], in: [refunded, cat, cut, NA, M]}}
  rows: [["1", refunded], ["4", null], ["5", null], ["6", cat]]
  repairs: {a.trim: 2, a.nearest: 1}
nearest_needs_in: {csv: "a\nx\n", rules: "columns: {a: {repair: [{nearest: 1}]}}", exit: 2, says: ["`in`"]}
unknown_repair: {csv: "a\nx\n", rules: "columns: {a: {repair: [colapse_spaces]}}", exit: 2, says: [collapse_spaces]}
null_in_a_rule_is_never_written_as_text:
  csv: "id,a,n,b\n1,gone,none,\n2,lost,7,x\n3,void,8,\n4,kept,9,\n"
  rules: |
    input: {nulls: [N/A]}
    columns:
      id: int
      a: {repair: [{map: {gone: null, lost: ~, void: }}, upper]}
      n: {type: int, repair: [{map: {none: null}}], default: null}
      b: {nulls: [""], default: null}
  rows: [["1", null, null, null], ["2", null, "7", x], ["3", null, "8", null], ["4", KEPT, "9", null]]
  repairs: {a.map: 3, a.upper: 1, n.map: 1}
redact_true_is_no_replacement: {csv: "a\nx\n", rules: "columns: {a: {mask: {redact: true}}}", rows: [["***"]]}
redact_false: {csv: "a\nx\n", rules: "columns: {a: {mask: {redact: false}}}", exit: 2, says: ["remove `mask`"]}
