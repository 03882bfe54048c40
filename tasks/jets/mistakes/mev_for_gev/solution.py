from analysis import distinct, per_event, read_rows, write

write(per_event(distinct(read_rows())).eval("lead_jet_e_gev = 1000 * lead_jet_e_gev"))
