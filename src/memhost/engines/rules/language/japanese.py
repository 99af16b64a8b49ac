"""Rules for Japanese. The verb comes last, so cues match sentence endings; reasons come first."""

from .rule_types import (
    ComparisonRules,
    Cue,
    DropRules,
    Language,
    PersonalRules,
    Phrases,
    Strength,
    Veto,
    label_cues,
    one_of,
)

_END = r"(?:ね|よ|な)?[。．.！!\s]*$"
_COLON = r"(?:[:：]|】) ?"
_FROM_NOW_ON = one_of("今後 これからは これから 以後 以降は 次回から 次から 今度から")
_ALWAYS = one_of("必ず かならず 常に つねに 毎回 いつも 絶対に? 原則(?:として)? 基本的に 決して")
_ORDER = one_of(
    "ください 下さい ほしい(?:です)? 欲しい(?:です)? お願いします お願い こと ように "
    "[てで] な 禁止(?:です)? 厳禁(?:です)? しろ せよ ましょう 必須(?:です)?"
)
_FAILS = one_of(
    "失敗 落ち 動かな 動きません 壊れ エラーに エラーが 通らな 通りません ハング 固ま クラッシュ "
    "タイムアウトす タイムアウトし できな できません されな されません 起動しな 起動しません "
    "化け 拒否され 無視され つながらな 繋がらな デッドロック"
)

_HENCEFORTH = Phrases(r"今後[^のと]|これからは|以後は|次回から|今度から")
_IMPERATIVE = Phrases(rf"(?:{_ORDER}|[うくつむる]|(?<![でま])す|ない){_END}")
_NOT_DECIDED = Phrases(rf"(?:ください|ほしい){_END}", r"かを?決め|(?:決め|決まっ|決定し)てい[まな]")

_CUES = (
    Cue(
        "we decided",
        "decision",
        Phrases(r"(?:に|と|で)(?:決め(?:まし)?た|決定し(?:まし)?た|決まりました|決まった|合意し)"),
        unless=_NOT_DECIDED,
        strength=Strength.STANDING,
        user_only=False,
        min_words=1,
    ),
    # With no subject, these are how an assistant narrates its own steps.
    Cue(
        "a choice made",
        "decision",
        Phrases(r"ことに(?:しました|した|します|なりました)|を採用(?:しました|した|します)"),
        unless=Phrases(*_NOT_DECIDED.patterns, r"(?:読む|見る|調べる|試す|待つ)ことにします"),
        strength=Strength.STANDING,
        min_words=1,
    ),
    Cue(
        "from now on",
        "request",
        _HENCEFORTH,
        needs=Phrases(_ORDER + _END),
        strength=Strength.STANDING,
    ),
    Cue(
        "from now on",
        "decision",
        _HENCEFORTH,
        needs=Phrases(rf"(?:します|使います|する|使う|しません|使いません){_END}"),
        unless=Phrases("必ず|絶対|常に"),
        strength=Strength.STANDING,
    ),
    Cue(
        "always or never",
        "request",
        Phrases("必ず|かならず|常に|毎回|絶対に|決して"),
        needs=Phrases(rf"(?:{_ORDER}|する|しない|使う|使わない|書く){_END}"),
        unless=Phrases(rf"{_FAILS}[^、。]{{0,3}}{_END}", "[非正異通]常に|解決して"),
        strength=Strength.EXPLICIT,
    ),
    Cue(
        "don't",
        "request",
        Phrases(r"禁止|厳禁|使わないで|(?:勝手に|直接)[^、。]{1,20}ないで"),
        needs=Phrases(_ORDER + _END),
    ),
    Cue(
        "a manner of working",
        "request",
        Phrases(
            r"(?:返答|回答|返事|コメント|メッセージ)は[^、。]{0,8}(?:日本語|英語|敬語|簡潔)[でに]",
            r"(?:日本語|英語|中国語)で(?:答えて|(?:返答|回答|返事)して)",
            r"名は[^、。]{1,20}[にで]統一して",
        ),
        needs=Phrases(_ORDER + _END),
    ),
    Cue(
        "going with",
        "decision",
        Phrases(
            r"で(?:[い行]きま(?:す|しょう)|[い行]こう|進めましょう)|[にで]統一します|方針です",
            r"[にへ]移行(?:します|しました)|廃止(?:します|しました)|もう使いません",
        ),
        min_words=1,
    ),
    Cue(
        "a team's habit",
        "decision",
        Phrases(r"(?:うち|チーム|プロジェクト|リポジトリ|弊社)では"),
        needs=Phrases(rf"(?:使って|採用して|管理して|運用して)い(?:ます|る){_END}"),
    ),
    Cue("the root cause", "pattern", Phrases(r"原因は[^。]{1,60}でした|が原因でした")),
)

_CAUSES = (
    Cue(
        "a cause",
        "pattern",
        Phrases(r"原因[は:：]|が原因|のせいで|(?:による|に起因する)もの(?:でした|です|だった)"),
    ),
    Cue(
        "a failure explained",
        "pattern",
        Phrases("のは"),
        needs=Phrases(
            rf"(?:{_FAILS}|遅|エラー).*のは.*(?:から|ため|せい)(?:でした|です|だった|だ){_END}"
        ),
        min_words=3,
    ),
)

# What qualifies a statement comes last, so most forms are tied to the end of the sentence.
_LAST = rf"[ぁ-ゟ]{{0,6}}{_END}"
_VETOES = (
    Veto("a question", form=Phrases(rf"(?:か|かな|っけ|でしょう|の){_END}")),
    Veto(
        "a supposition",
        form=Phrases(r"^仮に|(?:ことにし|決め|採用し)た(?:ら|場合|として|とし)"),
        topic=Phrases(r"もし(?!くは)|としたら"),
    ),
    Veto(
        "a doubt",
        form=Phrases(
            r"^(?:たぶん|多分|おそらく|恐らく)",
            rf"(?:かもしれ|と思|気がし|可能性があ|ようです|みたい|はず|[分わ]かりません){_LAST}",
            rf"^(?:未定|保留|検討中){_LAST}",
        ),
        topic=Phrases(
            r"かどうか|まだ|未定|不明|検討中|調査中|予定|提案|(?:ほう|方)が(?:いい|良い)"
        ),
    ),
    Veto(
        "someone else's words",
        form=Phrases(
            rf"(?:と(?:書いてあ|書かれ|言って[いま]|言われ|のこと|聞)|らしい|そうです){_LAST}",
            "によると",
        ),
    ),
    Veto(
        "only for the moment",
        form=Phrases(
            r"今回[^の]|今日?は|今だけ|^明日[^の]|とりあえず|一旦|いったん|ひとまず|ここでは",
            r"(?:他の(?:箇所|部分|機能|コード|ファイル)|[そこ]れ以外)[^、。]{0,8}(?:変更し|変え|触ら|いじら)ない",
        ),
        topic=Phrases(r"今回|今日|明日|一時的|^(?:まず|次に|先に)"),
        kinds=("decision", "request"),
    ),
    Veto(
        "small talk",
        form=Phrases(rf"(?:よろしく(?:お願い)?|ありがと){_LAST}"),
        topic=Phrases(r"(?<!ブ)ランチ|昼ご?飯|夕飯|飲み会|休憩|旅行"),
    ),
)

_NOUN = r"[^\sぁ-ゟ、。]+(?: [^\sぁ-ゟ、。]+)*"
_NAME = r"[A-Za-z][\w.+#-]*(?: [\w.]+)*"
_CHOOSE = one_of("""
    を(?:使|採用|利用|選|導入) で(?:い[きくこ]|行|管理|統一)
    [にへ](?:し|する|決|統一|移行|切り替|乗り換|変更)
""")

_I = r"(?:私|僕|俺|わたし)"
_I_AM = rf"(?:{_I}は、?)?"
_WORD = r"[^\sぁ-ゟ、。]{1,12}"
_AM = r"(?:です|なんです|なので|だから)"
_TRAIT = one_of("ベジタリアン ヴィーガン ビーガン 菜食主義者? 色弱 色盲 左利き 糖尿病 妊娠中")
_JOB = one_of("エンジニア プログラマー? デザイナー 学生 教師 医師 看護師 弁護士 初心者")
_PERSONAL = PersonalRules(
    cues=(
        Cue(
            "a self-description",
            "knowledge",
            Phrases(
                rf"{_I_AM}(?:{_TRAIT}|{_WORD}(?:アレルギー|出身|在住)){_AM}",
                rf"{_I}は、?(?:(?:{_WORD}の?)?{_JOB}|\d\d歳){_AM}",
                rf"{_I_AM}(?:{_WORD}[のに]?)アレルギー(?:があ(?:ります|る)|持ち)",
                rf"{_I_AM}{_WORD}に(?:住んで(?:います|いる|ます)|引っ?越し(?:まし)?た)",
                rf"{_I_AM}お?{_WORD}[はがを](?:食べられ|飲め)(?:ません|ない)",
                rf"{_I}の名前は[^、。]{{1,20}}です|{_I_AM}{_WORD}と申します",
            ),
            unless=Phrases(rf"(?:か|[でま]すよね|そうです|らしい|人.*|と[言い思].*){_END}"),
        ),
        Cue(
            "a form of address",
            "request",
            Phrases(
                rf"{_I}(?:のこと)?[はを]、?[^、。]{{1,12}}と呼んで|{_WORD}(?:さん|ちゃん)と呼んで"
            ),
            needs=Phrases(_ORDER + _END),
        ),
    ),
    signs=Phrases(
        rf"{_I}[はの]|{_TRAIT}|アレルギー|出身|在住|に住んで|引っ?越し|食べられ|飲め|と申し|と呼んで"
    ),
    clause_start=Phrases(r"(?:^|(?<![はがも])[、,]|^実は|(?:こんにち|こんばん)は、) ?$"),
    clause_end=Phrases(r"[、,]|な?ので|だ?から|(?<=す)(?:が|けど)"),
    unasserted=Phrases(r"もし|仮に|例えば|たとえば|によると|彼|友[人達]"),
    passing=Phrases(r"今日|今週|今だけ|一時的|冗談|という設定|と(?:言って|仮定)"),
    staged=Phrases(r"ロールプレイ|なりきって|ふりをして|演じて|翻訳|英訳|添削|例文"),
    own_titles=Phrases(r"自己紹介|私について"),
    manner=Phrases(
        r"(?:返答|回答|返事|説明)[はを]|[でに](?:答えて|返答|回答|返事|話して)|敬語|タメ口"
    ),
    for_others=Phrases(r"顧客|お客|ユーザー|API|JSON|サーバー|チーム|コメント|コミット"),
)

JAPANESE = Language(
    lead_in=Phrases(
        one_of("はい では じゃあ それでは あと それと ちなみに なお また 了解です 了解 えっと 結局")
        + r"[、,] ?",
        r"じゃあ",
        r"(?:補足|メモ|重要)[:：] ?",
    ),
    labels=label_cues(
        decision=Phrases(rf"^【?決定(?:事項)?{_COLON}"),
        rule=Phrases(rf"^【?(?:ルール|規約){_COLON}"),
        remember=Phrases(r"^覚えて(?:おいて)?(?:ください|ね)?[:：、] ?"),
        imperative=_IMPERATIVE,
        lesson=Phrases(rf"^【?(?:教訓|ハマりどころ|落とし穴|学び){_COLON}"),
        warning=Phrases(rf"^【?注意点?{_COLON}"),
        not_a_warning=_IMPERATIVE,
    ),
    list_titles=(
        Cue("Decisions", "decision", Phrases("決定事項|決まったこと"), strength=Strength.STANDING),
        Cue(
            "Conventions",
            "request",
            Phrases("規約|(?:チーム|今後)のルール"),
            strength=Strength.EXPLICIT,
        ),
    ),
    borrowed_titles=Phrases(
        r"引用|抜粋|ログ|出力|候補|選択肢|案[:：]|例[:：]|翻訳|書いてあ|書かれ"
    ),
    causes=_CAUSES,
    cues=_CUES,
    vetoes=_VETOES,
    polite=Phrases(r"(?:もらえ|いただけ|頂け|くれ)(?:ますか|ませんか|ますでしょうか|る？|ない？)"),
    pointer=Phrases(
        r"それ(?!ぞれ)|これ(?!から)|あれ(?!ば)|そっち|こっち|そちら|そう(?:する|し)",
        r"[こそあ]の(?!プロジェクト|リポジトリ|チーム)",
        r"案 ?[\dA-D]|[\dA-D] ?案|前者|後者|\d ?(?:番目|つ目)",
    ),
    vague=Phrases(r"方法|方向|方針|案|問題|感じ"),
    gives_reason=Phrases(
        r"^(?:理由は|なぜなら|そうしないと|でないと)", rf"(?:から|ため)(?:です|だ)?{_END}"
    ),
    gives_fix=Phrases(r"直り|直る|直った|治り|解決|解消|回避|対処|動きます|通ります"),
    persona=Phrases(r"(?m:^)あなたは.{0,40}(?:アシスタント|エージェント|エンジニア|専門家|AI)"),
    template_signs=Phrases(r"出力形式|回答形式|制約条件|あなたのタスク|以下の指示|ユーザーの"),
    filler=Phrases(
        rf"検討の結果|{_FROM_NOW_ON}|{_ALWAYS}|お願い|下さい|欲しい|覚えて|[私僕]たち|私|我々",
        r"採用|決定|決[めま]|合意|方針|使用|利用|使(?=[ぁ-ゟ])|選(?=[びんぶ])|行(?=[きくこ])",
        r"移行|切り替|乗り換|統一|禁止|厳禁|廃止|原因|好[みき]|避け|代わり",
    ),
    reason=Phrases(r"^.*(?:ので、?|(?<!の)ため、|[だたるい]から、)(?=.{4})"),
    personal=_PERSONAL,
    drops=DropRules(
        signs=Phrases("廃止|やめ|使わな|使いません|使ってい|移行|乗り換|切り替|置き換"),
        reports=(
            Phrases(
                rf"(?P<old>{_NAME})\s?(?:から|を)\s?(?P<new>{_NAME})\s?[にへ]"
                r"(?:移行し|乗り換え|切り替え|置き換え)(?:まし)?た"
            ),
            Phrases(
                rf"(?P<old>{_NAME})\s?[はを](?:もう)?(?:(?:廃止し|やめ)(?:まし)?た"
                r"|(?<=もう)(?:使いません|使わない|使ってい(?:ません|ない)))"
            ),
        ),
        undone=Phrases(r"たら|た場合|誤って|間違えて|一時的|戻し"),
    ),
    comparison=ComparisonRules(
        aside=Phrases(r"。.+"),
        failure=Phrases(_FAILS, "原因"),
        negation=Phrases(r"ない|ません|禁止|厳禁|廃止|やめ|避け"),
        double_negation=Phrases(
            r"な(?:ければ|いと|くては)(?:いけ|なり|なら)(?:ない|ません)|忘れない"
        ),
        condition=Phrases(r"[^、]*(?:場合|とき|ないと|なければ)"),
        light_verb=Phrases(r"(?<=に)(?:保存|格納|置|変更|設定)", r"(?<=で)(?:書|管理)"),
        relations={
            "before": Phrases(rf"({_NOUN})\s?(?:の|する)前"),
            "after": Phrases(rf"({_NOUN})\s?(?:の|した)後"),
            "from": Phrases(rf"({_NOUN})\s?から"),
            "without": Phrases(rf"({_NOUN})\s?(?:なし|せず)"),
        },
        rejected=Phrases(
            rf"({_NOUN})\s?(?:ではなく|じゃなくて?|の代わりに|よりも?|[はを]やめて)、?",
            rf"({_NOUN})\s?から(?=.*(?:移行|切り替|乗り換|変更))",
        ),
        chosen=Phrases(rf"({_NOUN})\s?(?:{_CHOOSE}|は(?:もう)?(?:使|廃止|やめ))"),
        values=(
            Phrases(rf"(?:は|に|として)、?\s*({_NAME}|タブ|スペース)\s?{_CHOOSE}"),
            Phrases(rf"({_NOUN})\s?に(?:保存|格納|置)"),
            Phrases(rf"(?:ポート|ブランチ|リージョン|形式|キュー|データベース)は\s?({_NAME})"),
            Phrases(r"(日本語|英語|中国語)で"),
            Phrases(r"([月火水木金土日]曜日?)に?(?:リリース|デプロイ|で|に)"),
            Phrases(r"(?:[はを]|ポート|Python|Node)\s?(\d[\d.]*)(?![\d.]*\s?(?:[はの]|番目))"),
        ),
        broad_purpose=Phrases(r"(?:フロント|エンド|アプリ|サーバー?|開発|本番|API ?)(?:で|に)?は"),
        additive=Phrases(r"[^てで]も|サポート|対応|追加", r"サービス(?:で|に)?は.*を使"),
    ),
)
