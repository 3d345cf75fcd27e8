"""Model-written and model-labelled pairs of a reference and an answer. A benchmark reads them too."""


def _pairs(table):
    return [tuple(side.strip() for side in line.split(" :: ")) for line in table.strip().splitlines()]


EQUIVALENT = _pairs(r"""
2\sqrt{2} :: \sqrt{8}
2\sqrt{2} :: 2*sqrt(2)
2\sqrt{2} :: 2√2
11\sqrt2 :: 11 \sqrt{2}
\frac{\sqrt{3}}{3} :: \frac{1}{\sqrt3}
1+\sqrt{2} :: \sqrt{3+2\sqrt{2}}
\frac{\pi}{2} :: 0.5\pi
\frac{\pi}{2} :: π/2
\frac{\pi}{2} :: pi/2
12\pi :: 12\pi \text{ cm}^2
3\sqrt{13} :: 3\sqrt{13}\text{ units}
2\sqrt{5} :: 2\sqrt{5} \approx 4.47
4\sqrt{2} :: 2\sqrt{8} = 4\sqrt{2}
1024 :: 2^{10}
\frac{\sqrt{21}}{5} :: \frac{\sqrt{21}}5
\frac{\pi}{2} :: \\frac{\\pi}{2}
1024 :: 2**10
6 :: 2(3)
1 :: 2\left(\frac{1}{2}\right)
3 :: \binom{4}{2}\frac{1}{2}
10080 :: \frac{8!}{4}
\frac{448}{15625} :: \binom{7}{4}(1/5)^4(4/5)^3
\frac{448}{15625} :: 35(\frac{1}{5})^4(\frac{4}{5})^3\approx0.0287
12500 :: 12\,500
\frac{1}{3} :: 0.\overline{3}
\frac{1}{4} :: 25\%
-2 :: \sqrt[3]{-8}
\frac{1}{2} :: \sin 30^\circ
3 :: \log_2 8
\log_2 3 :: \frac{\ln 3}{\ln 2}
55 :: \sum_{k=1}^{10} k
2^{2005} :: 2 \cdot 4^{1002}
\infty :: +\infty
6 - 5i :: -5i + 6
-1 :: e^{i\pi}
i :: \frac{1+i}{1-i}
x^2+2x+1 :: (x+1)^2
x^2+2x+1 :: x² + 2x + 1
(a+5)(b+2) :: ab + 2a + 5b + 10
\frac{11+9a}{20} :: 0.45a + 0.55
\cot x :: \frac{\cos x}{\sin x}
1 :: \sin^2 x + \cos^2 x
2^{n+1} :: 2 \cdot 2^n
\frac{n(n+1)}{2} :: \binom{n+1}{2}
|x| :: \sqrt{x^2}
3R^2 :: 3r^2
2f(x) :: f(x) + f(x)
x^3+3x-6 :: f(x) = x^3 + 3x - 6
\left( 3, \frac{\pi}{2} \right) :: (3, \pi/2)
(6,31,-1) :: \langle 6, 31, -1 \rangle
(1,2) :: (x, y) = (1, 2)
(1,2) :: x = 1, y = 2
(1000, 2) :: (1,000, 2)
1,-2 :: -2, 1
1,-2 :: x = -2 \text{ or } x = 1
1,-2 :: \{-2, 1\}
3, 5, 7 :: 7, 3, \text{ and } 5
150, 30 :: 30,150
30^\circ, 150^\circ :: 150, 30
(1,2), (3,4) :: (3,4), (1,2)
x = 1, y = 2 :: y = 2, x = 1
\emptyset :: \text{no solution}
5 :: \{5\}
1 \pm \sqrt{19} :: 1 - \sqrt{19}, 1 + \sqrt{19}
3 \pm 2 \sqrt{2} :: x = 3 ± \sqrt{8}
\{1\pm\sqrt{5},-2\} :: -2, 1+\sqrt5, 1-\sqrt5
\frac{-1 \pm \sqrt{5}}{2} :: -\frac12 \pm \frac{\sqrt5}{2}
(\pm 1, 0) :: (1, 0), (-1, 0)
(3,4] :: 3 < x \le 4
(3,4] :: 4 \geq \lambda > 3
x \in [-2,7] :: [-2, 7]
x \in [-2,7] :: -2 \le x \le 7
(2,\infty) :: x > 2
(2,\infty) :: \{x \mid x > 2\}
(-\infty, 0] :: a <= 0
x \ge 3 :: [3, +\infty)
(-\infty, 2) \cup (3, \infty) :: (3, \infty) \cup (-\infty, 2)
(-\infty, 2) \cup (3, \infty) :: x < 2 \text{ or } x > 3
(-\infty, 2) \cup (2, \infty) :: x \neq 2
(-\infty, \infty) :: \mathbb{R}
x + y < 3 :: 6 > 2y + 2x
x=5 :: 5
x=5 :: x = 5.0
y = 2x + 3 :: 2x - y + 3 = 0
y = 2x + 3 :: 2x + 3
5x - 7y + 11z + 4 = 0 :: -5x + 7y - 11z = 4
x^2 + y^2 = 25 :: \frac{x^2}{25} + \frac{y^2}{25} = 1
\begin{pmatrix} 1/5 \\ -18/5 \end{pmatrix} :: \begin{bmatrix} 0.2 \\ -\frac{18}{5} \end{bmatrix}
\begin{pmatrix} -2 \\ -14 \\ -7 \end{pmatrix} :: (-2, -14, -7)
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} :: \left[\begin{array}{cc}1&2\\3&2^2\end{array}\right]
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} :: A = \begin{bmatrix} 1 & 2 \\ 3 & 4 \\ \end{bmatrix}
52_8 :: 52_{8}
4210_{5} :: 4210
\text{Evelyn} :: evelyn
\text{east} :: \textbf{East}
\text{ellipse} :: \text{an ellipse}
\text{(C)} :: C
\text{(C)} :: \textbf{(C) } 12
B :: (b)
B :: B) the second one
\text{4:30 p.m.} :: 4:30 \text{ p.m.}
""")

DIFFERENT = _pairs(r"""
2\sqrt{2} :: 2
2\sqrt{2} :: 2.828427
\frac{1}{3} :: 0.333333
\pi :: 3.14159265358979
0.0000001 :: 0.0000002
\frac{\sqrt{2}}{10^{70}} :: 0
2^{200} :: 2^{200} + \sqrt{2}
2^{1985} :: 2^{1985} + 1
5 :: 2(3)
7 :: 3 4
512 :: 12\,500
34 :: 3,4
1 :: \gamma + 1
0 :: R - r
2 :: 2k
2 :: 2i
2 :: 2\pi
2 :: 2 \text{ or more}
\sin 30 :: \sin 30^\circ
\infty :: -\infty
\frac{2}{0} :: \frac{1}{0}
3 :: 9^{9^{9^{9}}}
3 :: 1e999999999
3 :: 1/0
3 :: (10^{9})!
3 :: \binom{1000000000}{500000000}
x :: \sqrt{x^2}
x :: y
\frac{1}{2} :: \frac{1+\min(k^{2},1)}{4}
xy :: |xy|
x - y :: |x - y|
20 - x :: |x - 20|
x_1 :: x_2
f(x) :: g(x)
6 - 5i :: 6 + 5i
(1,2) :: (2,1)
(1,2) :: 2, 1
(1,2) :: (1,2,3)
1, 2 :: (1,2)
1,-2 :: 1
1,-2 :: -2
1,-2 :: 1, -2, 3
2 :: x = 1, x = 2
x = 1, y = 2 :: x = 2, y = 1
x = 1, y = 2 :: 2, 1
(1,2), (3,4) :: (2,1), (3,4)
1 \pm \sqrt{19} :: 1 + \sqrt{19}
\pm 1 \pm i :: 1 + i, -1 - i
(3,4] :: (3,4)
(3,4] :: [3,4]
(3,4] :: 3 \le x < 4
(2,\infty) :: x < 2
(2,\infty) :: x \ge 2
2 :: x > 2
2 :: x \ne 2
x > 2 :: y > 2
(0,9) \cup (9,36) :: (0,36)
x + y < 3 :: x + y > 3
x + y < 3 :: x + y \le 3
x=5 :: y=5
y = 2x + 3 :: y = 2x - 3
y = 2x + 3 :: x = 2y + 3
5x - 7y + 11z + 4 = 0 :: 0
x^2 + y^2 = 25 :: 25
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} :: \begin{pmatrix} 1 & 3 \\ 2 & 4 \end{pmatrix}
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} :: (1, 2, 3, 4)
52_8 :: 52_9
52_8 :: 42
52 :: 52_8
\text{east} :: \text{seat}
\text{even} :: \text{not even}
\text{(C)} :: \text{(B)}
\text{(C)} :: (C) \text{ or } (D)
\text{4:30 p.m.} :: \text{4:30 a.m.}
""")
