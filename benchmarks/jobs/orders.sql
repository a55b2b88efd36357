select order_id, lower(trim(item)) as item, amount,
       case when order_id is null then 'BAD_ORDER_ID'
            when item is null or trim(item) = '' then 'BAD_ITEM'
            when amount is null or amount <= 0 then 'BAD_AMOUNT' end as reason
from read_csv($1, header = true, auto_detect = false, store_rejects = true,
              columns = {'order_id': 'bigint', 'item': 'varchar', 'amount': 'bigint'})
