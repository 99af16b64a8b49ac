"""Japanese. The verb comes last, so cues look at how a sentence ends, and reasons come first."""

from .grammar import Comparison, Cue, Language, Phrases, Veto, one_of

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

_CUES = (
    Cue(
        "decided",
        "decision",
        Phrases(
            r"ことに(?:しました|した|します|する|なりました|なった|決め|決ま|しましょう|しよう)",
            r"(?:に|と|で|を|が)(?:決めました|決めた|決定|決まりました|決まった|合意し|確定)",
            r"を(?:採用|選定|選択|導入)(?:しました|した|します|する)",
            r"を選(?:びました|んだ|びます)",
            r"で(?:いきます|行きます|いきましょう|行きましょう|いこう|行こう|いく|行く|進め(?:ます|ましょう|よう))",
            r"(?:に|で)統一(?:しま|する|した|しよう)",
            r"方針(?:です|にし|とし|で)",
        ),
        unless=Phrases(rf"(?:ください|ほしい){_END}", r"かを?決め"),
        min_words=1,
    ),
    Cue(
        "a change of course",
        "decision",
        Phrases(
            r"(?:に|へ)(?:移行(?:します|する|しました|した)|(?:切り替え|乗り換え)(?:ま|る|た))",
            r"(?:廃止(?:します|する|しました)|(?:は|を)やめ(?:ます|ました|る|て))",
            r"もう使(?:いません|わない)",
        ),
        unless=Phrases(rf"(?:ください|ほしい|て){_END}", "ブランチに切り替え"),
        min_words=1,
    ),
    Cue(
        "always, from now on",
        "request",
        Phrases(
            _FROM_NOW_ON,
            _ALWAYS,
            r"(?:とき|時|際|場合|前)(?:は|には)",
            "たびに",
            "前に",
            "すべての|全ての",
        ),
        needs=Phrases(_ORDER + _END),
        unless=Phrases(
            "よろしく",
            "ありがと",
            r"(?:終わった|できた|困った)(?:とき|時|場合)|その前|すべての.*実行|全ての.*実行",
        ),
    ),
    Cue(
        "a bare rule",
        "request",
        Phrases(r"必ず", r"絶対に", r"常に"),
        needs=Phrases(rf"(?:する|しない|使う|書く|通す|付ける|つける|ない){_END}"),
        unless=Phrases(_FAILS),
    ),
    Cue(
        "don't",
        "request",
        Phrases(
            r"ないで",
            r"(?:禁止|厳禁)",
            r"ない(?:こと|ように)",
            r"ては(?:いけ|だめ|ダメ)",
            "避けて",
        ),
        needs=Phrases(rf"(?:{_ORDER}|いけません|いけない|だめ|ダメ|ダメです){_END}"),
        unless=Phrases(r"(?:気に|心配|無理|遠慮)しないで", r"忘れないで"),
    ),
    Cue(
        "a manner of working",
        "request",
        Phrases(
            r"ようにして",
            r"(?:に|で)統一して",
            r"(?:日本語|英語|敬語|簡潔)(?:で|に)(?:書いて|答えて|返答して|回答して|返信して|お願い)",
            r"(?:が|を)(?:好み|好きです|好みます)",
        ),
        needs=Phrases(
            r"コミット|コメント|回答|返答|返事|返信|説明|PR|テスト|コード|命名|名は|統一|関数|変数|ログ"
        ),
        unless=Phrases(r"(?:通る|動く|できる|される)ようにして", r"して(?:い|あり)ま"),
    ),
    Cue(
        "a team's habit",
        "decision",
        Phrases(r"(?:うち|チーム|プロジェクト|リポジトリ|弊社)では", "うちは", _FROM_NOW_ON),
        needs=Phrases(
            r"(?:使|採用|管理|運用|統一|マージ|デプロイ|リリース|保存|置|書)[^、。]*" + _END
        ),
        unless=Phrases(rf"(?:たい|たいです|ました){_END}", "^これから[^は]"),
        user_only=True,
    ),
    Cue(
        "let's adopt",
        "decision",
        Phrases(r"に(?:しましょう|しよう|します)", r"を使(?:いましょう|おう|います)"),
        needs=Phrases(r".は"),
        user_only=True,
    ),
    Cue(
        "a cause",
        "pattern",
        Phrases(
            r"原因は",
            r"が原因",
            r"のせいで",
            r"(?:による|に起因する)もの(?:でした|です|だった)",
            r"(?:回避策|解決策|対処法)は|ので、?(?:要?注意|気を[つ付]け)|に注意(?:が必要|して)",
            "原因[:：]",
        ),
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
    Cue(
        "a failure and its condition",
        "pattern",
        Phrases(_FAILS),
        needs=Phrases(rf"(?:[いるすうくむだ]と|なければ|なしでは|ため|ので)(?![思言い]).*{_FAILS}"),
        unless=Phrases(r"ようにし", r"(?:ください|ですが|ますが)" + _END, "直して|調べて"),
        min_words=3,
    ),
    Cue(
        "a remedy",
        "pattern",
        Phrases(
            r"(?:と|ば|たら|ことで)、?(?:[^、。]{1,16}[がはを])?(?:直り|直る|直った|治り|解決|解消|回避でき)",
            r"たら、?[^、。]{0,16}(?:動く|通る|つながる|繋がる)ようにな",
            r"ことが(?:分かり|わかり|分かっ|わかっ|判明)",
        ),
        min_words=3,
    ),
)

_VETOES = (
    Veto("a question without its mark", Phrases(rf"(?:か|かな|っけ|でしょう|の){_END}")),
    Veto("a supposition", Phrases(r"もし(?!くは)|仮に|としたら|とすると|ことにしたら|した場合、")),
    Veto(
        "a doubt",
        Phrases(
            r"かもしれ|たぶん|多分|おそらく|恐らく|と思|気がし|可能性|ようです|みたい|はずです",
            r"かどうか|まだ|未定|不明|検討(?:中|し(?:ま|てい))|調査中|迷って|[分わ]かりません|予定",
            r"提案|おすすめ|お勧め|(?:ほう|方)が(?:いい|良い|よい)|(?:決め|決まっ|決定し)てい[まな]",
        ),
    ),
    Veto(
        "someone else's words",
        Phrases(r"と(?:書いてあ|書かれ|言って|言われ|あります|のこと)|によると|らしい|そうです"),
    ),
    Veto(
        "only for the moment",
        Phrases(r"今回|今日|明日|今は|今だけ|とりあえず|一旦|いったん|ひとまず|一時的|ここでは"),
    ),
    Veto(
        "the next step",
        Phrases(
            r"^(?:まず|次に|先に)|(?:読む|見る|確認する|調べる|試す|調査する|待つ|実行する)ことに"
        ),
        kinds=("decision",),
    ),
    Veto("small talk", Phrases(r"(?<!ブ)ランチ|昼ご?飯|夕飯|飲み会|休憩|旅行|お疲れ|よろしく")),
)

_NOUN = r"[^\sぁ-ゟ、。]+(?: [^\sぁ-ゟ、。]+)*"
_NAME = r"[A-Za-z][\w.+#-]*(?: [\w.]+)*"
_CHOOSE = one_of("""
    を(?:使|採用|利用|選|導入) で(?:い[きくこ]|行|管理|統一)
    [にへ](?:し|する|決|統一|移行|切り替|乗り換|変更)
""")

JAPANESE = Language(
    lead_in=Phrases(
        one_of("はい では じゃあ それでは あと それと ちなみに なお また 了解です 了解 えっと 結局")
        + r"[、,] ?",
        r"じゃあ",
        r"(?:補足|メモ|重要)[:：] ?",
    ),
    labels={
        "decision": Phrases(rf"^【?(?:決定事項|決定|結論|方針){_COLON}"),
        "request": Phrases(
            rf"^【?(?:ルール|規約){_COLON}", r"^覚えて(?:おいて)?(?:ください|ね)?[:：、] ?"
        ),
        "pattern": Phrases(rf"^【?(?:注意点?|教訓|ハマりどころ|落とし穴|学び){_COLON}"),
    },
    list_titles={
        "decision": Phrases("決定事項|決まったこと"),
        "request": Phrases("ルール|規約|約束事|守ってほしいこと"),
        "pattern": Phrases("ハマりどころ|教訓"),
    },
    borrowed_titles=Phrases(
        r"引用|抜粋|ログ|出力|候補|選択肢|案[:：]|例[:：]|翻訳|書いてあ|書かれ"
    ),
    imperative=Phrases(rf"(?:{_ORDER}|[うくつむる]|(?<![でま])す|ない){_END}"),
    cues=_CUES,
    vetoes=_VETOES,
    polite=Phrases(r"(?:もらえ|いただけ|頂け|くれ)(?:ますか|ませんか|ますでしょうか|る？|ない？)"),
    lasting=Phrases(
        r"^(?!.*(?:なぜ|理由|原因|教えて|調べて)).*(?:今後は|これからは|次回?から|必ず|常に|毎回)"
    ),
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
    comparison=Comparison(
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
