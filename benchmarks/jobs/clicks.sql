select * replace (epoch_ms("at") as "at", upper(method) as method),
       case when event_id is null or try_cast(event_id as uuid) is null then 'BAD_EVENT_ID'
            when "at" is null then 'BAD_AT'
            when not regexp_full_match(ip, '((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)')
                then 'BAD_IP'
            when upper(method) not in ('GET', 'POST') then 'BAD_METHOD'
            when not regexp_full_match(url, 'https://shop\.example\.com/\S*') or length(url) > 2000 then 'BAD_URL'
            when status not between 100 and 599 then 'BAD_STATUS'
            when bytes < 0 then 'BAD_BYTES'
            when agent is null then 'BAD_AGENT' end as reason
from read_csv($1, header = true, auto_detect = false, store_rejects = true, nullstr = ['', '-'],
    columns = {'event_id': 'varchar', 'at': 'bigint', 'ip': 'varchar', 'method': 'varchar', 'url': 'varchar',
               'status': 'bigint', 'bytes': 'bigint', 'agent': 'varchar'})
