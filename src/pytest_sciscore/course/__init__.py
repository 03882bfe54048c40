"""Running a course: the LMS's downloads and sheets, the students' copy of a task, and likeness."""
