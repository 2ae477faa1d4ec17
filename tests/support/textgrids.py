"""One TextGrid in Praat's long and short text forms."""

LONG_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 2.5
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "TextTier"
        name = "tones"
        xmin = 0
        xmax = 2.5
        points: size = 1
        points [1]:
            number = 0.9
            mark = "H*"
    item [2]:
        class = "IntervalTier"
        name = "Zoé 2"
        xmin = 0
        xmax = 2.5
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 1e-1
            text = ""
        intervals [2]:
            xmin = 0.1
            xmax = 2.5
            text = "say ""café""!
xmin = 3 [4]"
"""
SHORT_TEXTGRID = '''"ooTextFile short"
"TextGrid"
0 2.5 ! 2 "numbers"
<exists>
2
"TextTier" "tones" 0 2.5
1
0.9 "H*"
"IntervalTier" "Zoé 2" 0 2.5
2
0 0.1 ""
0.1 2.5 "say ""café""!
xmin = 3 [4]"'''
