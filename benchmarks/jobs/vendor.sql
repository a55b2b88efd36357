with typed as (
    from read_csv($1, header = true, auto_detect = false, store_rejects = true,
        dateformat = '%d/%m/%Y', timestampformat = '%Y-%m-%d %H:%M:%S',
        columns = {'txn_id': 'bigint', 'ts': 'timestamp', 'ship_date': 'date', 'customer': 'varchar',
                   'email': 'varchar', 'phone': 'varchar', 'country': 'varchar', 'store': 'varchar',
                   'sku': 'varchar', 'qty': 'bigint', 'price': 'decimal(18, 2)', 'status': 'varchar',
                   'note': 'varchar'})
), repaired as (
    select * replace (
        trim(customer) as customer, lower(trim(email)) as email, upper(trim(country)) as country,
        lower(trim(status)) as status,
        case when length(phone) > 4 then left(phone, 2) || repeat('*', length(phone) - 4) || right(phone, 2)
             else repeat('*', length(phone)) end as phone)
    from typed
)
select *, case when txn_id is null then 'BAD_TXN_ID'
               when ts is null then 'BAD_TS'
               when ship_date is null then 'BAD_SHIP_DATE'
               when not regexp_full_match(email, '[^@\s]+@[^@\s]+\.[a-z]{2,}') then 'BAD_EMAIL'
               when country not in ('IN', 'US', 'DE', 'GB', 'NA', 'FR', 'BR') then 'BAD_COUNTRY'
               when not regexp_full_match(sku, 'SKU-\d{5}') then 'BAD_SKU'
               when qty is null or qty < 1 then 'BAD_QTY'
               when price is null or price <= 0 then 'BAD_PRICE'
               when status not in ('paid', 'refunded', 'pending') then 'BAD_STATUS' end as reason
from repaired
