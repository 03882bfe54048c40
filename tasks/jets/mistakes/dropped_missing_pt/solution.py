from analysis import distinct, per_event, read_rows, write

write(per_event(distinct(read_rows()).dropna(subset="jet_pt")))
