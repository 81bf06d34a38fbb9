"""The `group` method: all poses chosen at once, after Eichner and Ferrari's "We Are Family" (ECCV 2010).

Section and equation numbers in this package are that paper's.
"""
