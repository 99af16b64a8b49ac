"""Groups of words that the English tables are built from."""

from ..grammar import one_of

WE = r"(?:we|i|team|group|committee|maintainers|everyone)(?:'ve| have| has| had)?"
ADVERB = r"(?:(?:all|also|just|now|finally|already|ultimately|eventually|both|officially) )?"
WE_ARE = rf"(?:we're|we are|were|i'm|i am) {ADVERB}"
WE_WILL = r"(?:we'll|we will|we're going to|we are going to|we're gonna)"
DONT = r"(?:don'?t|do not)"
CLAUSE = r"[,;:—] ?(?:(?:and|but|so) )?"
PAUSE = r"(?:[,:!.]| [-–—]|—) ?"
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
HABIT = one_of("""
    use squash rebase deploy release ship pin store keep follow require prefer version tag name
    format lint host target support enforce track cut branch sign indent vendor publish manage run
    write review merge commit log document test allow avoid put rotate prefix cache build accept
    reject treat maintain retain bundle generate number
""")
ADOPT = one_of("""
    use keep store adopt standardi[sz]e switch migrate pin drop stick host target deploy require
    replace put move version ship support deprecate squash enforce cap limit
    make_\\S+_(?:\\S+_)?(?:the|our) freeze treat enable disable default
""")
ERRAND = one_of("""
    read re-?read look check double-check start_(?:by|with) begin try re-?run retry open inspect
    investigate examine explore search grep debug see wait ask take verify reproduce print dig
    go_(?:ahead|through|back|home|out|for_a) continue proceed revisit discuss talk meet think
    run_the fix call_it skip_(?:ahead|the_rest) postpone give review_the finish test_(?:it|the)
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
SYMPTOM = one_of("""
    crash(?:es)? errors? leaks? failures? bugs? hangs? flakiness slow(?:down|ness) timeouts? spikes?
    regressions? deadlocks? latency duplicates? race_conditions? corruption mismatch
    warnings? exceptions? [45]\\d\\ds?
""")
FAILED = one_of("""
    failed failing failures? broke breaking hung hanging crash(?:ed|ing) tim(?:ed|ing)_out flaky
    slow
""")
BECAUSE = r"(?:because|due to|since the|since \S+ (?:lacks|has|is|does))"
WORKS = r"(?:works?|pass(?:es)?|builds?)"
HAVE_TO = r"(?:must|ha(?:ve|s) to|needs? to)"
HOW_OFTEN = rf"(?:always |never |only |now |all |{DONT} )?"
EACH = one_of("""
    commits? commit_messages? prs? pull_requests? reviews? functions? endpoints? tests? files?
    answers? replies responses? messages? comments? explanations? summaries branch(?:es)? changes?
    migrations? releases? modules? code dates? timestamps? docs
""")
FROM_NOW_ON = one_of("""
    from_now_on from_here_on(?:_out)? going_forward moving_forward in_(?:the_)?future henceforth
    as_a_(?:general_)?rule from_today(?:_on)? for_future_reference starting_(?:now|today)
""")
