"""The driver: it joins the planner, the journal and the slots. No Ray here."""
