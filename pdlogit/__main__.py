"""A short tour: `python -m pdlogit`."""

from pdlogit.datasets import study_hours

students = study_hours()
fit = students.glm.logit("passed ~ hours")
halves = students.assign(over_two_hours=students.hours > 2)

print(">>> students = pdlogit.datasets.study_hours()")
print('>>> fit = students.glm.logit("passed ~ hours")')
print(">>> fit.summary()", fit.summary(), sep="\n", end="\n\n")
print(">>> halves = students.assign(over_two_hours=students.hours > 2)")
print('>>> fit.cross_check("over_two_hours", data=halves)')
print(fit.cross_check("over_two_hours", data=halves), end="\n\n")
print(">>> fit.confusion()", fit.confusion(), sep="\n")
