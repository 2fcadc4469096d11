package testserver

import (
	"net"
	"sync"
	"testing"
	"time"
)

// A Link is a proxy on loopback that delays what passes as a long network would, with no
// limit on its rate. Making a connection takes a round trip, as with TCP. It is safe for
// concurrent use.
type Link struct {
	Port      int
	roundTrip time.Duration

	mu      sync.Mutex
	traffic Traffic
}

// Traffic is what has passed over a Link.
type Traffic struct {
	// Bytes counts both directions.
	Bytes int64
	// Busy is when anything was on its way, in order. At no other time
	// can an end have waited for the link, however slow the machine is.
	Busy []Period
}

// A Period is a stretch of time.
type Period struct{ From, To time.Time }

// BusyDuring returns for how much of some periods, which do not overlap, the link was busy.
func (t Traffic) BusyDuring(periods ...Period) (sum time.Duration) {
	for _, p := range periods {
		for _, busy := range t.Busy {
			sum += max(0, min(busy.To.Sub(p.From), p.To.Sub(p.From))-max(0, busy.From.Sub(p.From)))
		}
	}
	return sum
}

// Delay starts a Link to a port on loopback.
func Delay(tb testing.TB, port int, roundTrip time.Duration) *Link {
	tb.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	l := &Link{Port: listener.Addr().(*net.TCPAddr).Port, roundTrip: roundTrip}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.connect(client.(*net.TCPConn), port)
		}
	}()
	return l
}

// Take returns the traffic since the last call.
func (l *Link) Take() (t Traffic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, l.traffic = l.traffic, Traffic{}
	return t
}

// send counts some bytes that take a time to cross, and returns when they arrive.
func (l *Link) send(bytes int, delay time.Duration) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	arrival, busy := now.Add(delay), l.traffic.Busy
	l.traffic.Bytes += int64(bytes)
	switch last := len(busy) - 1; {
	case last < 0 || now.After(busy[last].To):
		l.traffic.Busy = append(busy, Period{now, arrival})
	case arrival.After(busy[last].To):
		busy[last].To = arrival
	}
	return arrival
}

func (l *Link) connect(client *net.TCPConn, port int) {
	defer client.Close()
	time.Sleep(time.Until(l.send(0, l.roundTrip)))
	server, err := net.Dial("tcp", loopback(port))
	if err != nil {
		return
	}
	defer server.Close()
	var ways sync.WaitGroup
	ways.Go(func() { l.carry(server.(*net.TCPConn), client) })
	ways.Go(func() { l.carry(client, server.(*net.TCPConn)) })
	ways.Wait()
}

// carry passes on one direction of a connection, until that ends.
func (l *Link) carry(to, from *net.TCPConn) {
	type packet struct {
		data    []byte
		arrival time.Time
	}
	onTheWay := make(chan packet, 4096)
	go func() {
		defer close(onTheWay)
		buf := make([]byte, 256<<10)
		for {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			onTheWay <- packet{append([]byte(nil), buf[:n]...), l.send(n, l.roundTrip/2)}
		}
	}()
	for p := range onTheWay {
		time.Sleep(time.Until(p.arrival))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close() // which ends the loop
		}
	}
	_ = to.CloseWrite()
}
