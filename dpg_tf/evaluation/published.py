"""Figures published in Tables 1 and 2 of the DPG paper (CVPR 2021). We measured none of them."""

import pandas as pd

from dpg_tf.aus import BP4D_AUS, DISFA_AUS
from dpg_tf.errors import InputError

# Table 2's five variants, then Table 1's other methods. A column per AU, then the paper's average.
_FERA = """
icc ResNet50  .76  .73  .88  .42  .59  .68
icc DPG-T     .77  .76  .86  .48  .58  .69
icc DPG-MPG   .79  .75  .87  .49  .59  .70
icc DPG-PK    .78  .76  .87  .49  .58  .70
icc DPG       .80  .77  .89  .50  .61  .72
icc OSVR      .65  .58  .78  .27  .45  .54
icc OR-CNN    .74  .70  .85  .34  .51  .63
icc CCNN-IT   .75  .69  .86  .40  .45  .63
icc KJRE      .71  .61  .87  .39  .42  .60
icc BORMIR    .73  .68  .86  .37  .47  .62
icc KBSS      .76  .75  .85  .49  .51  .67
icc CFLF      .76  .70  .83  .41  .60  .66
icc 2DC       .76  .71  .85  .45  .53  .66
icc SCC       .74  .82  .86  .68  .51  .72
mae ResNet50  .62  .70  .45  .92  .55  .64
mae DPG-T     .55  .65  .50  .85  .57  .62
mae DPG-MPG   .50  .62  .44  .80  .52  .58
mae DPG-PK    .50  .62  .48  .80  .53  .59
mae DPG       .50  .61  .43  .81  .52  .57
mae OSVR     1.02 1.13  .95 1.35  .93 1.08
mae OR-CNN    .56  .72  .49  .95  .69  .68
mae CCNN-IT  1.17 1.43  .97 1.65 1.08 1.26
mae KJRE      .82  .95  .64 1.08  .85  .87
mae BORMIR    .85  .90  .68 1.05  .79  .85
mae KBSS      .56  .65  .48  .98  .63  .66
mae CFLF      .62  .83  .62 1.00  .63  .74
mae 2DC       .75 1.02  .66 1.44  .88  .95
mae SCC       .61  .56  .52  .73  .50  .58
"""
_DISFA = """
icc ResNet50  .43  .39  .63  .62  .53  .36  .82  .33  .41  .18  .92  .50  .51
icc DPG-T     .45  .44  .70  .32  .61  .47  .82  .25  .44  .17  .92  .61  .52
icc DPG-MPG   .46  .45  .74  .40  .60  .46  .83  .27  .45  .18  .93  .62  .53
icc DPG-PK    .46  .45  .73  .51  .61  .47  .83  .27  .44  .18  .93  .62  .54
icc DPG       .46  .46  .75  .63  .61  .48  .84  .29  .44  .18  .95  .63  .56
icc OSVR      .21  .04  .25  .15  .23  .15  .31  .12  .07  .09  .62  .09  .19
icc OR-CNN    .01  .02  .21  .10  .47  .30  .76  .14  .21  .07  .84  .59  .31
icc CCNN-IT   .20  .12  .46  .08  .48  .44  .73  .29  .45  .21  .60  .46  .38
icc KJRE      .27  .35  .25  .33  .51  .31  .67  .14  .17  .20  .74  .25  .35
icc BORMIR    .20  .25  .30  .17  .39  .18  .58  .16  .23  .09  .71  .17  .35
icc KBSS      .23  .11  .48  .25  .50  .25  .71  .22  .25  .06  .83  .41  .36
icc CFLF      .26  .19  .46  .35  .52  .36  .71  .18  .34  .21  .81  .51  .41
icc 2DC       .70  .55  .69  .05  .59  .57  .88  .32  .10  .08  .90  .50  .50
icc SCC       .73  .44  .74  .06  .27  .51  .71  .04  .37  .04  .94  .78  .47
mae ResNet50  .38  .38  .65  .07  .36  .34  .35  .19  .38  .21  .38  .50  .35
mae DPG-T     .32  .31  .48  .06  .30  .19  .32  .13  .29  .13  .34  .38  .27
mae DPG-MPG   .31  .30  .44  .06  .29  .17  .31  .13  .29  .12  .32  .33  .26
mae DPG-PK    .32  .30  .44  .05  .29  .18  .31  .13  .28  .12  .31  .38  .26
mae DPG       .29  .26  .39  .03  .27  .14  .27  .10  .25  .11  .24  .34  .22
mae OSVR     1.65 1.87 2.94 1.38 1.56 1.69 1.64 1.10 1.61 1.37 1.33 1.79 1.66
mae OR-CNN    .48  .45  .95  .04  .28  .23  .27  .12  .47  .12  .40  .32  .34
mae CCNN-IT   .73  .72 1.03  .21  .72  .51  .72  .43  .50  .44 1.16  .79  .66
mae KJRE     1.02  .92 1.86  .70  .79  .87  .77  .60  .80  .72  .96  .94  .91
mae BORMIR    .88  .78 1.24  .59  .77  .78  .76  .56  .72  .63  .90  .88  .79
mae KBSS      .48  .49  .57  .08  .26  .22  .33  .15  .44  .22  .43  .36  .33
mae CFLF      .33  .28  .61 .126  .35  .28  .42  .18  .29  .16  .53  .40  .33
mae 2DC       .32  .39  .53  .26  .43  .30  .25  .27  .61  .18  .37  .55  .37
mae SCC       .16  .16  .27  .03  .25  .13  .32  .15  .20  .09  .30  .32  .20
"""
_BENCHMARKS = {"DISFA": (DISFA_AUS, _DISFA), "FERA2015": (BP4D_AUS, _FERA)}


def published(benchmark: str) -> pd.DataFrame:
    """Columns variant, au (with "mean"), icc and mae, for "DISFA" or "FERA2015"."""
    if benchmark not in _BENCHMARKS:
        raise InputError(f"`benchmark` must be one of {[*_BENCHMARKS]}; received {benchmark!r}.")
    aus, text = _BENCHMARKS[benchmark]
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for metric, variant, *figures in map(str.split, text.strip().splitlines()):
        for au, figure in zip([*aus, "mean"], figures, strict=True):
            rows.setdefault((variant, au), {"variant": variant, "au": au})[metric] = float(figure)
    return pd.DataFrame(list(rows.values()))
