"""Rules for Chinese. Patterns use simplified characters, and match traditional ones too."""

import re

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

_SCRIPT_PAIRS = """
    决決 们們 后後 远遠 总總 请請 别別 许許 选選 择擇 采採 为為 换換 迁遷 统統 问問 题題 现現
    来來 败敗 错錯 报報 会會 导導 这這 个個 还還 没沒 虑慮 议議 说說 时時 暂暫 务務 须須 记記
    则則 规規 约約 结結 论論 训訓 码碼 档檔 试試 应應 该該 欢歡 习習 惯慣 弃棄 废廢 复復 设設
    开開 吗嗎 么麼 样樣 对對 于於 里裡 项項 库庫 团團 队隊 从從 将將 过過 经經 确確 计計 写寫
    储儲 级級 边邊 启啟 连連 挂掛 溃潰 无無 专專 师師 输輸 户戶 据據 调調 读讀 办辦 种種 尽盡
    语語 数數 终終 严嚴 优優 绝絕 乱亂 担擔 气氣 紧緊 较較 倾傾 觉覺 听聽 游遊 谢謝 备備 注註
    补補 验驗 范範 志誌 仓倉 处處 缓緩 内內 检檢 达達 间間 区區 长長 类類 识識 临臨 实實 费費
    译譯 录錄 体體 万萬 准準 着著 当當 锁鎖 丢丟 东東 讨討 岁歲 称稱 简簡 洁潔 护護 医醫
    详詳 话話 装裝 员員 学學 猪豬 鲜鮮 鱼魚 义義 发發 顾顧 润潤
"""
_TRADITIONAL = {pair[0]: pair[1] for pair in _SCRIPT_PAIRS.split()}
_CLASS_OR_CHARACTER = re.compile(r"\[[^\]]*\]|.")


def _either_script(match: re.Match[str]) -> str:
    piece = match[0]
    traditional = "".join(_TRADITIONAL.get(character, "") for character in piece)
    if not traditional:
        return piece
    return f"{piece[:-1]}{traditional}]" if len(piece) > 1 else f"[{piece}{traditional}]"


def _phrases(*patterns: str) -> Phrases:
    return Phrases(*(_CLASS_OR_CHARACTER.sub(_either_script, pattern) for pattern in patterns))


_END = r"[。.！!\s]*$"
_COLON = r"(?:[:：]|】) ?"
_FROM_NOW_ON = one_of("以后 今后 从现在起 从现在开始 从今天起 从今往后 往后 下次")
_ALWAYS = one_of("永远 始终 一律 务必 每次 总是 任何时候 千万 绝对 一定要")
_DONT = one_of("不要 禁止 严禁 不准 不许 不得 请勿 切勿 避免")
_FAILS = one_of("失败 报错 出错 崩溃 卡死 卡住 挂 超时 死锁 乱码 不生效 无法 连不上 起不来 丢 拒绝")

_HENCEFORTH = _phrases(r"^(?:请|你|我们|咱们)?(?:以后|往后)|今后|从现在(?:起|开始)|从今")
_LATER = _phrases(r"再(?:说|聊)|有空|(?:以后|今后)(?:我们)?(?:再|的|可能|也许|可以|会|我[^们])")
_IMPERATIVE = _phrases(r"请|要|必须|别|禁止|^(?:用|使用|先|写|保持)")

_CUES = (
    Cue(
        "we decided",
        "decision",
        _phrases(r"(?:我们|咱们|团队)(?:已经?|最终|最后|一致|商量后)?(?:决定|商定|敲定|约定)"),
        unless=_phrases(r"(?:决定|商定|敲定|约定)(?:了?是否|的)"),
        strength=Strength.STANDING,
        user_only=False,
        min_words=1,
    ),
    Cue(
        "a choice made",
        "decision",
        _phrases(
            r"(?:我|后|最终|已经)(?:决定|敲定|定为)|(?:我们|最终|团队)(?:选择了|选用|选定|采用)"
        ),
        unless=_phrases(r"决定(?:了?是否|于|性|的|先|[去再]?(?:看|读|试))|(?:由|让)我"),
        strength=Strength.STANDING,
        min_words=1,
    ),
    Cue(
        "from now on",
        "decision",
        _HENCEFORTH,
        needs=_phrases(r"^(?:[^，,]{2,5}[，,]?)?(?:我们|咱们)"),
        unless=_LATER,
        strength=Strength.STANDING,
    ),
    Cue(
        "from now on",
        "request",
        _HENCEFORTH,
        needs=_phrases(r"请|要|必须|别|都|一律|务必|记得|先|用|禁止|尽量"),
        unless=_LATER,
        strength=Strength.STANDING,
    ),
    Cue(
        "always or never",
        "request",
        _phrases(
            r"一律|务必|^请?(?:永远|始终|总是)|(?:永远|绝对|千万)(?:不要|别)|每次[^。]{1,20}都(?:要|必须)"
        ),
        unless=_phrases(rf"(?:永远|始终|总是)(?:是|不[^要]|没|都?会|{_FAILS})"),
        strength=Strength.EXPLICIT,
    ),
    Cue(
        "a hidden condition",
        "pattern",
        _phrases(r"必须[^。]{1,60}(?:否则|不然)"),
        needs=_phrases(_FAILS),
        min_words=3,
    ),
    Cue("don't", "request", _phrases(r"^请?(?:禁止|严禁|(?:不要|别)(?:使用|用|直接|在代码))")),
    Cue(
        "a preference",
        "request",
        _phrases(
            r"我(?:个人)?(?:更|比较)(?:喜欢|偏好|习惯)|用(?:中文|英文|英语|日语)(?:回答|回复|交流)"
        ),
    ),
    Cue(
        "going with",
        "decision",
        _phrases(
            r"就(?:用|选)[^，。]{1,20}[吧了]|统一(?:用|使用|采用)",
            r"(?:我们|咱们|团队)[^。]{0,20}(?:改用|迁移到|不再(?:使用|用|支持))",
        ),
        unless=_phrases(r"请|帮我|帮忙|把"),
        min_words=1,
    ),
    Cue(
        "a team's habit",
        "decision",
        _phrases(r"(?:我们|咱们|团队)(?:都|一直|只|不)?使?用"),
        unless=_phrases(r"用了|用户|的时候"),
    ),
    Cue("the root cause", "pattern", _phrases(r"(?:根本原因|根因)是")),
)

_CAUSES = (
    Cue(
        "a cause",
        "pattern",
        _phrases(r"原因(?:是|在于|[:：])|根因|根源|问题(?:出在|在于)|(?:导致|引起|造成)的|发现是"),
    ),
    Cue(
        "a failure explained",
        "pattern",
        _phrases("是因为|是由于"),
        needs=_phrases(_FAILS, "慢|问题"),
    ),
)

_VETOES = (
    Veto(
        "a question",
        form=_phrases(rf"(?:吗|呢|么){_END}"),
        frame=_phrases(r"要不要|是不是|能不能|是否|为什么|怎么|如何|哪"),
    ),
    Veto("a supposition", frame=_phrases(r"假如|假设|要是|万一|如果(?:我|决定)")),
    Veto(
        "a doubt",
        form=_phrases(rf"^(?:待定|未定){_END}"),
        frame=_phrases(
            r"可能(?![^，]{1,8}的)|也许|或许|大概|好像|似乎|应该是|我觉得|我猜|不确定|建议"
        ),
        topic=_phrases(r"可能|不清楚|不知道|还没|尚未|考虑(?!到)|不如"),
    ),
    Veto("someone else's words", frame=_phrases(r"(?<!我)(?<!我们)(?:说(?![明的好])|写着|写道)")),
    Veto(
        "only for the moment",
        form=_phrases(
            r"(?:这次|本次|暂时)(?![^，]{0,4}的)|(?<!优)先[不别]|目前先|(?:修改|改动|动)(?:我的)?其他"
        ),
        topic=_phrases(r"今天|明天|这里|接下来|一下"),
        kinds=("decision", "request"),
    ),
    Veto("small talk", topic=_phrases(r"吃|喝|休息|旅游|加油|谢谢|辛苦")),
)

_NAME = r"[A-Za-z][\w.+#-]*(?: [\w.]+)*"
_NOUN = rf"(?:{_NAME}|[^\s，。,、；]{{1,6}})"
_CHOOSE = r"(?:用|选择?了?|换成|改成|改为|迁移?到|切换到|换到)"

_WORD = r"[^\s，。,；！？]{1,12}"
_TRAIT = one_of("素食(?:主义)?者 (?:红绿)?色[盲弱] 左撇子 穆斯林 糖尿病患者")
_JOB = one_of("工程师 程序员 开发者 设计师 学生 老师 医生 护士 律师 新手")
_PERSONAL = PersonalRules(
    cues=(
        Cue(
            "a self-description",
            "knowledge",
            _phrases(
                rf"我是(?:一?[个名位])?(?:{_TRAIT}|[^\s，。,的]{{0,6}}{_JOB})",
                rf"我(?:吃素|对{_WORD}过敏|有(?:糖尿病|哮喘|乳糖不耐)|今年\d\d岁)",
                r"我不能?[吃喝](?:[猪牛羊]?肉|辣|海鲜|鱼|香菜|酒|咖啡|牛奶)",
                rf"我(?:现在|目前)?住在{_WORD}|我(?:已经|最近|刚)?搬家?[到去]{_WORD}",
                rf"我的名字[是叫]{_WORD}|我叫[^\s，。,你您他她它了的]",
            ),
            unless=_phrases(
                rf"(?:吗|呢|么|吧|的话|的时候){_END}|哪|什么|[这那]|目录|文件|分支",
                rf"{_JOB}的|^我叫[^A-Za-z]{{5}}|^我叫.*[来去车]",
            ),
        ),
        Cue(
            "a form of address",
            "request",
            _phrases(rf"(?:以后)?(?:请|你可以|就)(?:叫|称呼)我{_WORD}|叫我{_WORD}就[好行可]"),
            unless=_phrases(r"我(?:一[下声]|起|来|去|做)|吗"),
        ),
    ),
    signs=_phrases(r"我(?:[是吃对有叫]|今年|不能?[吃喝]|的名字)|住在|搬家?[到去]|[叫呼]我"),
    clause_start=_phrases(r"(?:^|[，,；]|因为|其实|而且) ?$"),
    clause_end=_phrases(r"[，,；]|所以"),
    unasserted=_phrases(r"如果|假如|假设|要是|比如|例如|(?<!顺便)说|以为"),
    passing=_phrases(r"今天|这周|暂时|开玩笑"),
    staged=_phrases(r"扮演|假装|翻译|润色|例句"),
    own_titles=_phrases(r"自我介绍|关于我"),
    manner=_phrases(r"回答|回复|[跟和与]我(?:说|交流|对话)|[文语]交流"),
    for_others=_phrases(r"客户|顾客|用户|接口|API|JSON|团队|评论"),
)

CHINESE = Language(
    lead_in=_phrases(
        one_of("好的 好 行 嗯 那 那么 另外 对了 还有 所以 总之 顺便说一下 最后") + r"[，,] ?",
        r"(?:备注|重要|补充)[:：] ?",
    ),
    labels=label_cues(
        decision=_phrases(rf"^【?(?:最终)?(?:决定|决策){_COLON}"),
        rule=_phrases(rf"^【?(?:规则|约定|规范){_COLON}"),
        remember=_phrases(r"^请?记住[:：，,] ?"),
        imperative=_IMPERATIVE,
        lesson=_phrases(rf"^【?(?:教训|踩坑|踩了一?个坑){_COLON}"),
        warning=_phrases(rf"^【?(?:注意|小心){_COLON}"),
        not_a_warning=_IMPERATIVE,
    ),
    list_titles=(
        Cue(
            "Decisions", "decision", _phrases("决定如下|决定事项|决议"), strength=Strength.STANDING
        ),
        Cue(
            "Conventions", "request", _phrases("约定|(?:团队|代码)规范"), strength=Strength.EXPLICIT
        ),
    ),
    borrowed_titles=_phrases(
        r"引用|摘录|日志|输出|选项|备选|建议|示例|例如|翻译|写着|写道|说[:：]"
    ),
    causes=_CAUSES,
    cues=_CUES,
    vetoes=_VETOES,
    polite=_phrases(r"能不能|可不可以|能否|可以吗|好吗|行吗|好不好"),
    pointer=_phrases(
        r"[这那](?!个?(?:项目|專案|仓库|团队)|就|么|边|块|我们)|它",
        r"方案 ?[\dA-D一二三]|第[一二三\d][个种]|前者|后者",
    ),
    vague=_phrases(r"方案|办法|方法|问题|东西|事情"),
    gives_reason=_phrases(r"^(?:因为|原因是|理由是|否则|不然|这样)"),
    gives_fix=_phrases(r"解决|就好|即可|就正常|就可以|修复|就行"),
    persona=_phrases(r"(?m:^)你是一?[个名位].{0,40}(?:助手|助理|智能体|工程师|专家|AI|程序员)"),
    template_signs=_phrases(r"输出格式|回复格式|你的任务|以下指令|用户的"),
    filler=_phrases(
        rf"{_FROM_NOW_ON}|{_ALWAYS}|{_DONT}|我们|咱们|团队|最终|最后|决定|敲定|确定|记住|记得",
        r"选择|选用|采用|使用|改用|换成|改成|改为|迁移到|切换到|换到|不再|弃用|放弃|统一|而不是|代替|取代",
        r"必须|应该|需要|所有|因为|由于|原因|原来|喜欢|偏好|希望|尽量|已经|还是|直接(?=用)",
        # Lone characters, except within common words.
        r"(?<![调应引作费通启禁复])用(?![户例])|(?<![重主摘])要(?!求)|(?<![申邀])请(?!求)|(?<![存现])在",
        r"(?<![超小同及临暂实])时(?![间間区區长長])|的时候",
        r"(?<![区级类识特分])别|(?<!目)的|[我你了吧啊呢都就是把将从和来也不里]",
    ),
    reason=_phrases(
        r"[，,](?:因为|由于|这样|否则|不然|以免).*", r"^(?:因为|由于)[^，,]*[，,](?:所以)?"
    ),
    personal=_PERSONAL,
    drops=DropRules(
        signs=_phrases("不再|不用|弃用|放弃|停用|迁移到|切换到|换[成到]"),
        reports=(
            _phrases(
                rf"(?:我们?|已经).{{0,6}}[从把] ?(?P<old>{_NAME}) ?(?:迁移到|切换到|换[成到])了? ?"
                rf"(?P<new>{_NAME})"
            ),
            _phrases(
                rf"(?:我们?|已经)(?:不再使?用|已经不用|弃用|放弃|停用)了? ?"
                rf"(?P<old>{_NAME})"
            ),
        ),
        undone=_phrases(r"不小心|临时|换回|[请帮想要]|打算"),
        successor=_phrases(rf"(?:改用|现在用)了? ?(?P<new>{_NAME})"),
    ),
    comparison=ComparisonRules(
        aside=_phrases(r"。.+"),
        failure=_phrases(rf"(?!超时){_FAILS}", "原因|导致"),
        negation=_phrases(r"不(?![同过错])|禁止|严禁|勿|避免|弃用|放弃|(?<![区级类识特分])别"),
        double_negation=_phrases(r"不[能得可要]不|(?:不要|别)忘"),
        condition=_phrases(r"(?:如果|除非|当)[^，,]*"),
        light_verb=_phrases(
            r"(?:保存|存储|存放|(?<![缓内库])存|放)(?:在|到)?", r"写|设为|设置为|做|作为"
        ),
        relations={
            "before": _phrases(rf"({_NOUN}) ?之?前"),
            "after": _phrases(rf"({_NOUN}) ?(?<![以今最往])之?后"),
            "from": _phrases(rf"从 ?(?!现在|今)({_NOUN})"),
        },
        rejected=_phrases(
            rf"(?:[，,] ?(?:不再|不要|不|别)(?:使用|用)|而不是|而非|代替|取代|替代) ?({_NOUN})",
            rf"从 ?({_NOUN}) ?(?=换|改|迁|切换)",
            rf"(?:不再(?:使用|用)|放弃|弃用) ?({_NOUN})了?[，,](?=改用|换|用)",
        ),
        chosen=_phrases(rf"{_CHOOSE} ?({_NOUN})"),
        values=(
            _phrases(rf"{_CHOOSE} ?({_NAME}) ?(?:来|做|作为|存|管理|跑|处理)"),
            _phrases(rf"{_CHOOSE} ?({_NAME}|空格|制表符) ?[了吧]?{_END}"),
            _phrases(rf"[存放](?:储|放)?[在到] ?({_NOUN})"),
            _phrases(rf"(?:端口|分支|格式|队列|数据库)是 ?({_NAME})"),
            _phrases(r"用(中文|英文|英语|日语|日文)"),
            _phrases(r"(?:[是为成到用]|端口|埠|Python|Node) ?(\d[\d.]*)"),
        ),
        broad_purpose=_phrases(r"(?:前端|后端|项目|开发|客户端|服务端)(?:决定|改|使)?用"),
        additive=_phrases(r"也|还要|支持|支援|增加", r"(?:服务|系统)使?用"),
    ),
)
