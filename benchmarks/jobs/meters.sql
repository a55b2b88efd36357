select * replace (upper(trim(quality)) as quality),
       case when meter is null or not regexp_full_match(meter, 'DE\d{8}') then 'BAD_METER'
            when read_at is null then 'BAD_READ_AT'
            when kwh is null or kwh < 0 then 'BAD_KWH'
            when volts not between 207 and 253 then 'BAD_VOLTS'
            when upper(trim(quality)) not in ('W', 'E', 'V') then 'BAD_QUALITY'
            when tariff not in ('HT', 'NT') then 'BAD_TARIFF' end as reason
from read_csv($1, header = true, auto_detect = false, store_rejects = true, delim = ';', new_line = '\r\n',
    decimal_separator = ',', timestampformat = '%d.%m.%Y %H:%M',
    columns = {'meter': 'varchar', 'read_at': 'timestamp', 'kwh': 'decimal(18, 3)', 'volts': 'double',
               'quality': 'varchar', 'tariff': 'varchar', 'estimated': 'boolean'})
