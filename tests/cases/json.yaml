# JSON Lines and JSON arrays.
a_bad_line_is_one_reject:
  files: {in.jsonl: "{\"id\":1,\"qty\":4}\n{\"id\":9,\"qty\":\n{\"qty\":\"5\",\"id\":2}\n{\"id\":3,\"qty\":2.5}\n[1]\n"}
  rules: &id_qty "columns: {id: {type: int}, qty: {type: int}}"
  rows: &two [["1", "4"], ["2", "5"]]
  rejects: [[2, BAD_JSON], [4, BAD_QTY], [5, BAD_JSON]]
nothing_doubtful_is_read:
  files:
    in.jsonl: |
      {"id":1,"qty":4}
      {"id":3,"qty":1}{"id":4,"qty":1}
      {"id":5,
      "qty":1}
      {"id":6,"qty":1,"qty":2}
      {"id":7,"qty":1,"QTY":2}
      {"id":8,"qty":NaN}
      {"id":09,"qty":1}
      {"id":10,"qty":"\ud800"}
      null
      {"id":2,"qty":5}
  rules: *id_qty
  rows: *two
  counters: {GOOD: 2, BAD_JSON: 9}
  says: [more follows, same key twice, NaN, half of a character, not a JSON object]
marks_blanks_and_line_ends:
  files: {in.ndjson: "\uFEFF{\"id\":1,\"qty\":4}\r\n\r\n \t\n\uFEFF { \"id\" : 2 , \"qty\" : 5 } "}
  rules: *id_qty
  rows: *two
  counters: {GOOD: 2, BLANK: 2}
titles_comments_and_footer:
  files: {in.jsonl: "Export\n# note\n{\"id\":1,\"qty\":4}\n{\"id\":2,\"qty\":5}\n{\"count\":2}\n"}
  rules: |
    input: {skip_lines: 1, comment: "#", footer: '\{"count":(?P<rows>\d+)\}'}
    columns: {id: {type: int}, qty: {type: int}}
  counters: {GOOD: 2, TITLE: 1, COMMENT: 1, FOOTER: 1}
keys_are_folded_and_aliased:
  files: {in.jsonl: "{\"ID\":1,\"Units\":4,\"Note\":\"a\"}\n{\"id\":2,\"qty\":5,\"note\":\"b\"}\n"}
  rules: "columns: {id: {type: int}, qty: {type: int, aliases: [units]}}"
  rows: [["1", "4", a], ["2", "5", b]]
undeclared_keys_may_differ_only_in_case:
  files: {in.jsonl: "{\"id\":1,\"e\":\"a\",\"E\":\"b\"}\n{\"id\":2,\"E\":\"c\"}\n"}
  rules: &id "columns: {id: {type: int}}"
  rows: [["1", a, b], ["2", null, c]]
a_late_key_is_kept:
  files: &late {in.jsonl: "{\"id\":1}\n{\"id\":2,\"late\":{\"a\": [1, 2]}}\n"}
  rules: *id
  rows: [["1", null], ["2", '{"a":[1,2]}']]
a_late_key_can_be_dropped:
  files: *late
  rules: "input: {extra_columns: drop}\ncolumns: {id: {type: int}}"
  rows: [["1"], ["2"]]
a_late_key_can_be_refused:
  files: *late
  rules: "input: {extra_columns: fail}\ncolumns: {id: {type: int}}"
  exit: 1
  says: [late, extra_columns]
a_key_that_a_record_lacks_is_null:
  files: {in.jsonl: "{}\n{\"id\":1}\n{\"id\":2,\"qty\":5}\n"}
  rules: *id_qty
  rows: [[null, null], ["1", null], ["2", "5"]]
a_key_that_every_record_lacks_is_a_missing_column:
  files: {in.jsonl: "{\"id\":1,\"qtty\":4}\n"}
  rules: *id_qty
  exit: 1
  says: [qty, qtty, optional]
numbers_are_exact:
  files: {in.jsonl: "{\"id\":9007199254740993,\"code\":1.10}\n{\"id\":1.000,\"code\":123456789012345678901234567890}\n{\"id\":true}\n"}
  rules: "columns: {id: {type: int}, code: {}}"
  rows: [["9007199254740993", "1.10"], ["1", "123456789012345678901234567890"]]
  rejects: [[3, BAD_ID]]
null_markers_apply_to_undeclared_numbers:
  files: {in.jsonl: "{\"id\":1,\"n\":-999}\n{\"id\":2,\"n\":\"N/A\"}\n{\"id\":3,\"n\":5}\n"}
  rules: "input: {nulls: [-999, N/A]}\ncolumns: {id: {type: int}}"
  rows: [["1", null], ["2", null], ["3", "5"]]
bad_bytes_spoil_one_record:
  files: {a.jsonl: "{\"id\":1}\n{\"id\":\"é\"}\n", b.json: "[{\"id\":\"é\"},{\"id\":2}]"}
  save_as: cp1252
  rules: *id
  rejects: [[2, BAD_ENCODING], [1, BAD_ENCODING]]
another_encoding:
  files: &accented {a.jsonl: "{\"id\":1,\"n\":\"é\"}\n", b.json: " [{\"id\":2,\"n\":\"é\"},3]"}
  save_as: utf-16
  rules: "input: {encoding: utf-16}\ncolumns: {id: {type: int}}"
  rows: [["1", é], ["2", é]]
  rejects: [[2, BAD_JSON, "3"]]
an_unnamed_encoding:
  files: *accented
  save_as: utf-16
  rules: *id
  exit: 1
  says: [a.jsonl, b.json, "encoding: utf-16"]
zero_bytes:
  files: {a.jsonl: "", b.json: ""}
  rules: *id
  exit: 1
  says: [a.jsonl, b.json, zero bytes]
a_json_file_is_read_as_what_it_holds:
  files: {a.json: "{\"id\":\n{\"id\":1}\n", b.json: "{\n  \"id\": 2\n}\n", c.json: "{\"id\":3}", d.json: "[ ]\n"}
  rules: *id
  rows: [["1"], ["2"], ["3"]]
  rejects: [[1, BAD_JSON]]
an_array_counts_its_elements:
  files: {in.json: "[{\"id\":1,\"qty\":4}, \"a,b\", null,\n{\"id\":3,\"qty\":NaN}, {\"id\":2,\"qty\":5}]"}
  rules: *id_qty
  rows: *two
  rejects: [[2, BAD_JSON, '"a,b"'], [3, BAD_JSON, "null"], [4, BAD_JSON, '{"id":3,"qty":NaN}']]
a_syntax_error_spoils_an_array:
  files: {a.json: "[{\"id\":1} {\"id\":2}]", b.json: "[{\"id\":1},]", c.json: "[{\"id\":1}}", d.json: "[{\"id\":1}]\n[{\"id\":2}]"}
  rules: *id
  exit: 1
  says: [a.json, b.json, c.json, d.json, near byte 10, more follows the array]
a_decimal_mark_is_for_strings_only:
  files: {in.jsonl: "{\"id\":1.000,\"price\":1.234}\n{\"id\":\"1.000\",\"price\":\"1.234\"}\n{\"id\":2,\"price\":\"2,5\"}\n"}
  rules: "input: {decimal_mark: ','}\ncolumns: {id: {type: int}, price: {type: float}}"
  rows: [["1", "1.234"], ["1000", "1234.0"], ["2", "2.5"]]
only_a_string_can_be_ambiguous:
  files: {in.jsonl: "{\"id\":1.000}\n{\"id\":\"1.000\"}\n{\"id\":1.500}\n{\"id\":1e3}\n"}
  rules: *id
  rows: [["1"], ["1000"]]
  rejects: [[2, BAD_ID], [3, BAD_ID]]
an_array_named_jsonl:
  files: {a.jsonl: "[\n{\"id\":1},\n{\"id\":2}\n]\n"}
  rules: *id
  exit: 1
  says: ["format: json"]
an_array_on_the_first_line:
  files: {a.jsonl: "[{\"id\":1}]\n{\"id\":2}\n"}
  rules: *id
  rejects: [[1, BAD_JSON]]
