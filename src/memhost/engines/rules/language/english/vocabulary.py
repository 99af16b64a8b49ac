"""Groups of words that the English tables are built from."""

from ..rule_types import one_of

WE = r"(?:we|i|team|group|maintainers)(?:'ve| have| has| had)?"
ADVERB = r"(?:(?:all|also|just|now|finally|already|ultimately|eventually|both|officially) )?"
WE_ARE = rf"(?:we're|we are|i'm|i am) {ADVERB}"
WE_WILL = r"(?:we'll|we will|we're going to|we are going to|we're gonna)"
DONT = r"(?:don'?t|do not)"
CLAUSE = r"[,;:—] ?(?:(?:and|but|so) )?"
THEN = r"\b(?:[^.!?]|\.\S)*\b"  # later in the same sentence
COLON = r"(?::| [-–—]|—) ?"

ORDER = one_of("""
    use run write keep add put make ask check prefer avoid follow include name format pin commit
    push test update call wrap return log document reply respond answer stick store squash rebase
    sign prefix mention tag bump set create treat validate give show tell explain open leave sort
    indent be stop spell wait confirm notify work split quote label verify clean link cite handle
    regenerate rebuild note list attach paste convert escape declare mark import load pass
    review branch limit send group raise lint default start
""")
BREAKS = one_of("""
    fails? breaks? hangs? crash(?:es)? times?_out deadlocks? segfaults? flakes? leaks? rejects?
    throws? errors_out panics? (?:is|are|gets?)_flaky (?:doesn'?t|does_not|don'?t|won'?t)_work
    (?:won'?t|doesn'?t|will_not)_(?:start|build|compile|load|connect|run) stalls? refuses?
    stops_working corrupts overwrites swallows truncates wipes chokes freezes dies
    blows_up runs_out_of
    (?:can'?t|cannot)_(?:reach|connect|find|resolve|read|write|load) returns_(?:an?_)?[45]\\d\\d
    (?:doesn'?t|won'?t)_(?:pick_up|reload|apply|update|fire|trigger|install|show_up|take_effect)
""")
FAILED = one_of("""
    failed failing failures? broke breaking hung hanging crash(?:ed|ing) tim(?:ed|ing)_out flaky
    slow
""")
FROM_NOW_ON = one_of("""
    from_now_on from_here_on(?:_out)? going_forward moving_forward in_(?:the_)?future henceforth
    as_a_(?:general_)?rule from_today(?:_on)? for_future_reference starting_(?:now|today)
""")
LANGUAGE = one_of("""
    english french german spanish portuguese italian dutch swedish norwegian danish finnish polish
    czech hungarian romanian greek turkish russian ukrainian arabic hebrew persian hindi bengali
    chinese mandarin cantonese japanese korean vietnamese thai indonesian
""")
REPLIES = r"(?:answers|replies|responses|explanations)"
