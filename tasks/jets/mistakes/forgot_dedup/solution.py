from analysis import per_event, read_rows, write

write(per_event(read_rows()))
